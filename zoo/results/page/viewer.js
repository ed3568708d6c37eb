// One eye, large: zooming, panning and colours. In the report it shows the stored crop; editor.js brings the photograph.
const GREEN_AS_GREY = "0 1 0 0 0  0 1 0 0 0  0 1 0 0 0  0 0 0 1 0", AS_IT_IS = "1 0 0 0 0  0 1 0 0 0  0 0 1 0 0  0 0 0 1 0";
const keys = {}, tone = { redfree: false, contrast: false };
let shown = null, box = { x: 0, y: 0, side: 1 }, middleTone = [0.7, 0.4, 0.25];

// Each of these is replaced where the page can edit.
const hooks = {
  open: () => { setPhoto(1, 1); look({ x: 0.5, y: 0.5, side: 1 }); },
  draw: () => $("photo").setAttribute("href", pictureOf(shown) ?? ""),
  grab: () => null,
};

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const setPhoto = (width, height) => set($("photo"), { width, height });

function look(next) {
  box = next;
  $("stage").setAttribute("viewBox", `${box.x - box.side / 2} ${box.y - box.side / 2} ${box.side} ${box.side}`);
  hooks.draw();
}

function showFacts() {
  $("facts").replaceChildren();
  $("facts").className = kindOf(shown);
  describe($("facts"), shown);
}

function showTone() {
  $("channels").setAttribute("values", tone.redfree ? GREEN_AS_GREY : AS_IT_IS);
  const slope = tone.contrast ? 2 : 1;
  [...$("tone").lastElementChild.children].forEach((channel, index) => {
    set(channel, { slope, intercept: tone.contrast ? 0.5 - slope * middleTone[tone.redfree ? 1 : index] : 0 });
  });
  $("photo").setAttribute("filter", tone.redfree || tone.contrast ? "url(#tone)" : "none");
  for (const [id, isOn] of Object.entries({ ...tone, outlines: !state().plain })) $(id).setAttribute("aria-pressed", isOn);
}

function view(row) {
  const place = chosen.indexOf(row), isNew = row !== shown;
  shown = row;
  $("place").textContent = place < 0 ? "" : `${place + 1} of ${chosen.length}`;
  $("back").disabled = place <= 0;
  $("forward").disabled = place >= chosen.length - 1;
  showFacts();
  showTone();
  if (isNew) hooks.open(row);
  else hooks.draw();
}

function step(by) {
  const next = chosen[chosen.indexOf(shown) + by];
  if (next) go({ eye: next.index });
  return next;
}

function placeOf(event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform($("stage").getScreenCTM().inverse());
}

function zoom(factor, around = box) {
  look({ x: around.x + (box.x - around.x) * factor, y: around.y + (box.y - around.y) * factor, side: box.side * factor });
}

function command(id, ownKeys, action) {
  $(id).addEventListener("click", event => { event.currentTarget.blur(); action(); });
  for (const key of ownKeys) keys[key] = action;
}

command("close", ["escape"], () => go({ eye: null }, true));
command("back", ["arrowleft"], () => step(-1));
command("forward", ["arrowright"], () => step(1));
command("in", ["+", "="], () => zoom(0.75));
command("out", ["-"], () => zoom(1 / 0.75));
command("outlines", ["o"], () => go({ plain: state().plain ? null : 1 }));
for (const [id, key] of [["redfree", "g"], ["contrast", "c"]]) command(id, [key], () => { tone[id] = !tone[id]; showTone(); });

addEventListener("keydown", event => {
  // On a keyboard with another alphabet, a letter counts as the Latin one on the same key.
  const typed = /^(?![a-z])\p{L}$/iu.test(event.key) ? event.code.replace("Key", "") : event.key;
  const key = typed.toLowerCase(), isUndo = key === "z" && (event.ctrlKey || event.metaKey);
  const isForUs = shown && event.target.tagName !== "INPUT" && (isUndo || !(event.ctrlKey || event.metaKey || event.altKey));
  const action = isForUs && keys[isUndo ? "u" : key];
  if (!action) return;
  event.preventDefault();
  action(event);
});
$("stage").addEventListener("wheel", event => { event.preventDefault(); zoom(Math.exp(event.deltaY / 600), placeOf(event)); });
$("stage").addEventListener("pointerdown", down => {
  if (!down.isPrimary || down.button) return;
  const start = placeOf(down), pan = at => look({ ...box, x: box.x + start.x - at.x, y: box.y + start.y - at.y });
  const { move, end } = hooks.grab(down.target, start) ?? { move: pan }, listening = new AbortController();
  $("stage").setPointerCapture(down.pointerId);
  $("stage").addEventListener("pointermove", event => event.isPrimary && move?.(placeOf(event)), listening);
  $("stage").addEventListener("lostpointercapture", () => { listening.abort(); end?.(); }, listening);
});
