// Reviewing: the photograph itself, outlines with handles, and decisions that the server saves at once.
const HANDLES = 8, SVG = "http://www.w3.org/2000/svg";
const undone = [];  // Each holds a row, and its decision before a change.
let eye = null;  // What the server has said of the row that is shown, with its decision as it is being edited.
let isPointing = false, isWhole = false, saving = Promise.resolve(), openings = 0;
let isLeaving = false;  // The page is about to show another eye, so a key could mean either.

const urlOf = (row, part = "") => `eye/${data.review.ids[row.index]}${part}`;
const copy = value => structuredClone(value);

function say(text, isProblem = false) {
  Object.assign($("message"), { textContent: text, className: isProblem ? "problem" : "" });
}

async function ask(url, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(url, options).catch(() => { throw new Error("zoo review has stopped. Start it again."); });
  const content = await answer.json();
  if (!answer.ok) throw new Error(content.error);
  return content;
}

function middleOf(points) {
  const [xs, ys] = [0, 1].map(axis => points.map(point => point[axis]));
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left + 1, height: bottom - top + 1 };
}

// The stage shows oblong pixels in their true shape. An outline's points are the numbers of pixels, not their corners.
const onStage = ([x, y]) => [(x + 0.5) * eye.aspect, y + 0.5];

function lookAtTheDisc() {
  const { disc, cup } = eye.decision.outlines ?? {}, outline = disc?.length ? disc : cup, width = eye.width * eye.aspect;
  $("whole").setAttribute("aria-pressed", isWhole);
  if (isWhole || isPointing || !outline?.length) return look({ x: width / 2, y: eye.height / 2, side: Math.max(width, eye.height) });
  const middle = middleOf(outline.map(onStage));
  look({ ...middle, side: 1.9 * Math.max(middle.width, middle.height) });
}

function setPointing(value) {
  isPointing = value;
  $("stage").classList.toggle("pointing", value);
  $("point").setAttribute("aria-pressed", value);
  lookAtTheDisc();
}

hooks.open = async row => {
  const opening = ++openings;
  eye = null;
  if (document.activeElement !== $("note")) $("why").hidden = true;  // Or what she types would run as commands.
  $("drawing").replaceChildren();
  $("photo").removeAttribute("href");
  say("");
  try {
    await saving;
    const opened = await ask(urlOf(row));
    if (row !== shown || opening !== openings) return;
    [eye, middleTone, isWhole] = [{ ...opened, row }, opened.tone, false];
    Object.assign(row, opened.cells);
    if (eye.problem) say(eye.problem, true);
    else set($("photo"), { href: $("frame").src = urlOf(row, "/photograph.jpg") });
    $("frame").hidden = !!eye.problem;
    setPhoto(eye.width * eye.aspect, eye.height);
    setPointing(!eye.problem && !eye.decision.outlines && !eye.decision.verdict);
    if (isPointing) say("If the photograph shows a disc, click on it.");
    showFacts();
    showTone();
    const next = chosen[chosen.indexOf(row) + 1];
    if (next?.outline) new Image().src = urlOf(next, "/photograph.jpg");
  } catch (error) { say(error.message, true); }
};

hooks.draw = () => {
  const drawn = (tag, attributes) => set($("drawing").appendChild(document.createElementNS(SVG, tag)), attributes);
  $("drawing").replaceChildren();
  if (!eye || state().plain) return;
  const outlines = Object.entries(eye.decision.outlines ?? {}).filter(([, points]) => points.length);
  const radius = (matchMedia("(pointer: coarse)").matches ? 16 : 8) / $("stage").getScreenCTM().a;
  for (const [name, points] of outlines) drawn("polygon", { class: name, points: points.map(onStage).join(" ") });
  for (const [name, points] of isWhole ? [] : outlines) {
    const angles = anglesOf(points);
    for (let handle = 0; handle < HANDLES; handle++) {
      const away = angles.map(angle => turnBetween(angle, 2 * Math.PI * handle / HANDLES));
      const index = away.indexOf(Math.min(...away)), [cx, cy] = onStage(points[index]);
      drawn("circle", { class: name, cx, cy, r: radius, "data-index": index });
    }
  }
};

function anglesOf(points) {
  const { x, y } = middleOf(points);
  return points.map(point => Math.atan2(point[1] - y, point[0] - x));
}

const turnBetween = (a, b) => Math.abs(Math.atan2(Math.sin(a - b), Math.cos(a - b)));

function showLiveCdr() {
  const { disc, cup } = eye.decision.outlines;
  if (!disc?.length || !cup?.length) return;
  const [outer, inner] = [disc, cup].map(middleOf), edge = (of, side) => of.y + side * of.height / 2;
  const height = Math.min(edge(outer, 1), edge(inner, 1)) - Math.max(edge(outer, -1), edge(inner, -1));
  $("facts").querySelector(".cdr").textContent = `Vertical CDR ${(Math.max(0, height) / outer.height).toFixed(2)}`;
}

hooks.grab = (target, start) => {
  if (!eye || eye.problem || isLeaving) return null;
  if (isPointing) return { end: () => outlineAt(start) };
  const name = target.getAttribute("class"), edited = eye, before = copy(eye.decision), points = before.outlines?.[name];
  if (!points) return null;
  // A handle takes its neighbourhood along, less and less up to two handles away. The cup's inside takes all of it.
  const angles = anglesOf(points), held = angles[target.dataset.index], reach = 3.5 * Math.PI / HANDLES;
  const pull = angles.map(angle => held === undefined ? 1 : Math.cos(Math.min(1, turnBetween(angle, held) / reach) * Math.PI / 2) ** 2);
  let hasMoved = false;
  return {
    move(at) {
      const right = (at.x - start.x) / edited.aspect, down = at.y - start.y;
      hasMoved ||= Math.hypot(right, down) * $("stage").getScreenCTM().a > 2;
      if (!hasMoved || eye !== edited) return;
      eye.decision.outlines[name] = points.map(([x, y], index) => [x + right * pull[index], y + down * pull[index]]);
      hooks.draw();
      showLiveCdr();
    },
    end: () => hasMoved && eye === edited && decide({ verdict: "corrected", note: "" }, before),
  };
};

async function outlineAt({ x, y }) {
  const pointed = eye;
  say("Outlining…");
  try {
    const { outlines } = await ask(urlOf(eye.row, "/point"), { x: x / eye.aspect, y });
    if (eye !== pointed) return;
    decide({ outlines, verdict: null, note: "" });
    setPointing(false);
  } catch (error) { say(error.message, true); }
}

// Saves go one after the other. Each names the one that it follows, so that another tab's is never overwritten unseen.
function decide(changes, before = eye && copy(eye.decision)) {
  if (!eye) return Promise.resolve(false);
  const edited = eye, decision = copy(Object.assign(eye.decision, changes));
  if (before) undone.push([eye.row, before]);
  hooks.draw();
  say("Saving…");
  return saving = saving.then(async () => {
    try {
      const saved = await ask(urlOf(edited.row), { ...decision, after: edited.at });
      edited.at = saved.at;
      Object.assign(edited.row, saved.cells);
      if (shown === edited.row) { showFacts(); say("Saved."); }
      return true;
    } catch (error) {
      if (before) undone.pop();
      // Show what really is saved, which needs this save to be over.
      setTimeout(async () => { go({ eye: edited.row.index }); await hooks.open(edited.row); say(`Not saved. ${error.message}`, true); });
      return false;
    }
  });
}

async function decideAndGoOn(changes) {
  const row = shown;
  isLeaving = true;
  if (await decide(changes) && row === shown && !step(1)) say("Saved. That was the last one.");
  isLeaving = false;
}

// An action on the eye that she sees. Between two eyes it does nothing, and says so.
const onThisEye = action => event => eye && !isLeaving ? action(event) : say("That came too early. Please repeat it.", true);

function scaleCup(factor) {
  const { disc, cup } = eye.decision.outlines ?? {};
  if (!cup || eye.problem) return;
  const [points, by] = cup.length ? [cup, factor] : [disc, 0.3], { x, y } = middleOf(points);
  const scaled = points.map(point => [x + (point[0] - x) * by, y + (point[1] - y) * by]);
  decide({ verdict: "corrected", note: "", outlines: { ...eye.decision.outlines, cup: scaled } });
}

command("accept", ["a", "enter"], onThisEye(event => {
  if (event?.repeat) return;  // A key that is held down must not accept eyes that nobody has seen.
  const remedy = eye.problem ? "You can reject the photograph." : "Point at the disc, or reject the photograph.";
  if (!eye.decision.outlines) return say(`There is no outline to accept. ${remedy}`, true);
  decideAndGoOn({ verdict: eye.decision.verdict === "corrected" ? "corrected" : "accepted", note: "" });
}));
command("reject", ["x"], () => { $("why").hidden = false; $("note").select(); });
$("why").addEventListener("submit", event => event.preventDefault());
$("why").addEventListener("submit", onThisEye(() => {
  $("note").blur();
  $("why").hidden = true;
  decideAndGoOn({ verdict: "rejected", note: $("note").value });
}));
$("note").addEventListener("keydown", event => { if (event.key === "Escape") { $("note").blur(); $("why").hidden = true; } });
let undoing = Promise.resolve();
command("undo", ["u"], event => event?.repeat || (undoing = undoing.then(async () => {
  await saving;
  const [row, before] = undone.at(-1) ?? [];
  if (!row) return say("There is nothing to undo.");
  go({ eye: row.index });
  await hooks.open(row);
  if (eye?.row !== row) return;  // She has moved on, and can still undo it.
  undone.pop();
  await decide(before, null);
  if (eye) lookAtTheDisc();
})));
for (const side of ["right", "left"]) command(side, [side[0]], onThisEye(() => decide({ eye: side })));
command("point", ["p"], onThisEye(() => !eye.problem && setPointing(!isPointing)));
command("whole", ["f"], () => { isWhole = !isWhole; if (eye) lookAtTheDisc(); });
command("smaller", ["arrowdown"], onThisEye(() => scaleCup(1 / 1.03)));
command("larger", ["arrowup"], onThisEye(() => scaleCup(1.03)));
command("nocup", ["n"], onThisEye(() => eye.decision.outlines?.disc && decide({ verdict: "corrected", note: "", outlines: { ...eye.decision.outlines, cup: [] } })));
$("start").addEventListener("click", () => chosen.length && go({ eye: (chosen.find(row => !row.review) ?? chosen[0]).index }, true));
document.body.classList.add("review");
data.subtitle += ` You are reviewing as ${data.review.grader}.`;
$("subtitle").textContent = data.subtitle;
