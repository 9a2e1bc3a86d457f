const UNIT_STEPS = {
  s: [
    [1, " s"],
    [1e-3, " ms"],
    [1e-6, " µs"],
    [1e-9, " ns"],
  ],
  B: [
    [1e12, " TB"],
    [1e9, " GB"],
    [1e6, " MB"],
    [1e3, " kB"],
    [1, " B"],
  ],
  "FLOP/s": [
    [1e12, " TFLOP/s"],
    [1e9, " GFLOP/s"],
    [1e6, " MFLOP/s"],
    [1, " FLOP/s"],
  ],
};
const PLAIN_STEPS = [
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1, ""],
];

function amount(value, unit, precision = 3) {
  if (value === 0) return "0";
  const known = Object.hasOwn(UNIT_STEPS, unit);
  const steps = known ? UNIT_STEPS[unit] : PLAIN_STEPS;
  const [size, suffix] = steps.find(([step]) => Math.abs(value) >= step) ?? steps.at(-1);
  const digits = (value / size).toLocaleString("en", { maximumSignificantDigits: precision });
  return digits + suffix + (known || !unit || unit === "count" ? "" : ` ${unit}`);
}

function percent(share) {
  return `${(100 * share).toFixed(Math.abs(share) < 0.1 ? 1 : 0)}%`;
}

function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

// Clears a canvas and returns a pen that draws sharply in CSS pixels.
function freshPen(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return pen;
}

function label(pen, text, x, y, align) {
  pen.fillStyle = themeColour("quiet");
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

// A step of 1, 2 or 5 times a power of ten that divides `span` into at most `count` parts.
function tickStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= span / count);
}

// Draws as much of a text as fits into `room` pixels. Its end is kept too, since kernels' names differ there.
function fittedText(pen, text, x, y, room) {
  const letters = Math.floor(room / 6.4);
  const end = letters < 16 ? 0 : letters >> 1;
  const cut = `${text.slice(0, letters - end - 1)}…${text.slice(text.length - end)}`;
  if (letters > 2) pen.fillText(text.length > letters ? cut : text, x, y, room);
}

// For a tip: a function's short name, and under it the recorded one if that differs.
function bothNames({ names, shortNames }, at) {
  return [...new Set([shortNames[at], names[at]])].join("\n");
}

function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}

function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

// Children that are strings stay text.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// `actions` has a function for each key that does something.
function onKeys(target, actions) {
  target.tabIndex = 0;
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

// `describe(x, y)` gives the text for a point of the canvas, or nothing.
// `stops()` gives rows of the points [x, y] that the arrow keys visit.
function addTip(canvas, describe, stops) {
  const tip = document.getElementById("tip");
  function showAt(x, y) {
    const { left, top } = canvas.getBoundingClientRect();
    tip.textContent = describe(x, y) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = "0";
    tip.style.left = `${clamp(left + x + 12, 0, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${Math.min(top + y + 16, innerHeight - tip.offsetHeight - 4)}px`;
  }
  const hide = () => tip.toggleAttribute("hidden", true);
  canvas.addEventListener("mouseleave", hide);
  canvas.addEventListener("blur", hide);
  canvas.addEventListener("mousemove", (event) => showAt(event.offsetX, event.offsetY));
  if (!stops) return;
  let [row, column] = [0, -1];
  const move = (down, right) => () => {
    const rows = stops();
    row = clamp(row + down, 0, rows.length - 1);
    column = clamp(column + right, 0, rows[row].length - 1);
    if (rows[row].length) showAt(...rows[row][column]);
  };
  onKeys(canvas, {
    ArrowLeft: move(0, -1),
    ArrowRight: move(0, 1),
    ArrowUp: move(-1, 0),
    ArrowDown: move(1, 0),
    Escape: hide,
  });
}

function addNote(section, text) {
  section.querySelector(".note").append(` ${text}`);
}

// Says what was left out to keep the page small.
function markThinned(section, text) {
  const mark = section.querySelector(".thinned") ?? section.appendChild(element("p", { className: "quiet thinned" }));
  mark.replaceChildren(element("b", {}, "Thinned"), " ", text);
  mark.hidden = !text;
}
