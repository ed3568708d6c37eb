// The list of cards. All that it shows follows from the address's fragment, so Back and reloading keep it true.
const PAGE = 120, KINDS = ["failed", "doubtful", "fine", "reviewed"];
const CONTROLS = ["order", "kind", "column", "least", "most", "find"];
const MEASURES = {
  vertical_cdr: "Vertical CDR", horizontal_cdr: "Horizontal CDR", area_cdr: "Area CDR",
  min_rim_to_disc_ratio: "Narrowest rim-to-disc", gradability: "Gradability",
};
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const rows = data.rows.map((cells, index) => {
  const row = { index };
  data.columns.forEach((column, place) => { row[column] = cells[place]; });
  return row;
});
let chosen = [], chosenBy = null;

const kindOf = row => row.review ? "reviewed" : row.status !== "ok" ? "failed" : row.doubtful === "yes" ? "doubtful" : "fine";
const names = new Intl.Collator(undefined, { numeric: true });
const largest = (a, b) => (b.vertical_cdr ?? -1) - (a.vertical_cdr ?? -1);
const ORDERS = {
  "": (a, b) => KINDS.indexOf(kindOf(a)) - KINDS.indexOf(kindOf(b)) || largest(a, b),
  largest,
  smallest: (a, b) => (a.vertical_cdr ?? 2) - (b.vertical_cdr ?? 2),
  name: (a, b) => names.compare(a.image, b.image),
};
const number = text => parseFloat(String(text ?? "").replace(",", "."));
const plain = text => text.normalize("NFC").toLowerCase();
const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function address(changes) {
  return "#" + new URLSearchParams(Object.entries({ ...state(), ...changes }).filter(([, value]) => (value ?? "") !== ""));
}

function go(changes, isStep = false) {
  history[isStep ? "pushState" : "replaceState"](null, "", address(changes));
  render();
}

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function describe(parent, row) {
  const line = (className, textContent) => textContent && add(parent, "p", { className, textContent });
  const measured = row.vertical_cdr !== null;
  line("cdr", measured ? `Vertical CDR ${row.vertical_cdr.toFixed(2)}` : `No CDR (${row.status.replace("_", " ")})`);
  if (row.vertical_cdr_low !== null) line("range", `predicted range ${row.vertical_cdr_low.toFixed(2)} to ${row.vertical_cdr_high.toFixed(2)}`);
  line("verdict", row.review && `${row.review} by ${row.reviewed_by}`);
  line("reason", row.reason);
  line("name", row.image);
  const side = row.eye && `${row.eye} eye${row.eye_source === "picture" ? ", by the picture" : ""}`;
  const own = Object.entries(row.own ?? {}).map(([heading, value]) => `${heading} ${value}`);
  line("small", [row.patient && `patient ${row.patient}`, side, ...own].filter(Boolean).join("; "));
  if (measured) {
    const [horizontal, area, rim] = [row.horizontal_cdr, row.area_cdr, row.min_rim_to_disc_ratio].map(x => x.toFixed(2));
    line("small", `horizontal CDR ${horizontal}, area CDR ${area}, narrowest rim-to-disc ${rim}`);
  }
  if (row.gradability !== null) line("small", `gradability ${row.gradability.toFixed(2)}, grader profile ${row.profile}`);
}

// Results from before there were plain crops have only the picture with its outlines.
const pictureOf = row => (state().plain && row.crop) || row.outline;

function card(row) {
  const article = add($("cards"), "article", { className: kindOf(row) });
  const link = add(article, "a", { href: address({ eye: row.index }) });
  if (row.outline) add(link, "img", { loading: "lazy", alt: "Enlarge", src: pictureOf(row) });
  else add(link, "div", { className: "blank" });
  describe(article, row);
  if (row.mask) add(add(article, "p", { className: "small" }), "a", { href: row.mask, textContent: "Mask" });
}

function choose({ order = "", kind, column = "vertical_cdr", least, most, find = "" }) {
  const words = plain(find).split(/\s+/).filter(Boolean), [low, high] = [least, most].map(number);
  const isKind = row => !kind || kind === kindOf(row) || kind === (row.review ?? "unreviewed");
  const value = row => number(column in MEASURES ? row[column] : row.own?.[column]);
  const isWithin = row => (isNaN(low) || value(row) >= low) && (isNaN(high) || value(row) <= high);
  const text = row => plain([row.image, row.patient, row.reason, ...Object.values(row.own ?? {})].join(" "));
  const isFound = row => !words.length || words.every(word => text(row).includes(word));
  return rows.filter(row => isKind(row) && isWithin(row) && isFound(row)).sort(ORDERS[order] ?? ORDERS[""]);
}

function render() {
  const now = state(), viewed = rows[now.eye], choice = JSON.stringify(CONTROLS.map(id => now[id]));
  // While one eye is shown, the order stays as it was, even though a review changes what comes first.
  if (!viewed || choice !== chosenBy) [chosen, chosenBy] = [choose(now), choice];
  [$("list").hidden, $("viewer").hidden] = [!!viewed, !viewed];
  if (viewed) return view(viewed);
  shown = null;
  for (const id of CONTROLS) $(id).value = now[id] ?? (id === "column" ? "vertical_cdr" : "");
  $("lines").checked = !now.plain;
  const start = Math.max(0, Math.min(+now.start || 0, chosen.length - 1)), counts = {};
  $("cards").replaceChildren();
  chosen.slice(start, start + PAGE).forEach(card);
  const share = chosen.length < rows.length ? ` (${(100 * chosen.length / rows.length).toFixed(1)}% of all)` : "";
  $("range").textContent = chosen.length ? `${start + 1} to ${Math.min(start + PAGE, chosen.length)} of ${chosen.length}${share}` : "none";
  $("previous").disabled = start === 0;
  $("next").disabled = start + PAGE >= chosen.length;
  for (const row of rows) counts[kindOf(row)] = (counts[kindOf(row)] ?? 0) + 1;
  const [failed, doubtful, fine, reviewed] = KINDS.map(kind => counts[kind] ?? 0);
  $("counts").textContent = `${rows.length} photographs: ${failed} failed, ${doubtful} doubtful, ${fine} without doubts, ${reviewed} reviewed.`;
}

const ownNumbers = new Set(rows.flatMap(row => Object.keys(row.own ?? {}).filter(key => /^-?\d+([.,]\d+)?$/.test(row.own[key]))));
for (const [value, textContent] of [...Object.entries(MEASURES), ...[...ownNumbers].map(key => [key, key])]) {
  add($("column"), "option", { value, textContent });
}
$("band").hidden = !rows.some(row => row.vertical_cdr_low !== null);
$("subtitle").textContent = data.subtitle;
for (const id of CONTROLS) $(id).addEventListener("input", () => go({ [id]: $(id).value, start: null }));
$("lines").addEventListener("input", () => go({ plain: $("lines").checked ? null : 1 }));
for (const [id, step] of [["previous", -PAGE], ["next", PAGE]]) {
  $(id).addEventListener("click", () => { go({ start: Math.max(0, (+state().start || 0) + step) }, true); scrollTo(0, 0); });
}
addEventListener("hashchange", render);
