// After Paul Tol's light scheme, which suits colour-blind readers and takes black text. MPI is warm.
const OWN_COLOURS = ["#77aadd", "#44bb99", "#99ddff", "#bbcc33", "#9977ee"];
const MPI_COLOURS = ["#ee8866", "#eedd88", "#ffaabb"];
const clearColours = new Map();
const mpiNames = new Set();

// The costliest functions of the page get the clear colours.
function assignColours(leading) {
  const [own, mpi] = [[...OWN_COLOURS], [...MPI_COLOURS]];
  for (const [name, isMpi] of leading) {
    if (isMpi) mpiNames.add(name);
    clearColours.set(name, (isMpi ? mpi : own).shift());
  }
}

// Any other function has a muted colour that follows from its name.
function functionColour(name) {
  let hash = 0;
  for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 9973;
  const isMpi = mpiNames.has(name) || /^p?mpi_/i.test(name);
  const muted = isMpi ? `${24 + (hash % 16)} 45%` : `${190 + (hash % 50)} 22%`;
  return clearColours.get(name) ?? `hsl(${muted} ${68 + (hash % 17)}%)`;
}

function swatch(colour) {
  const made = element("i", { className: "swatch" });
  made.style.background = colour;
  return made;
}

// `entries` are pairs of a text and a colour.
function fillLegend(section, entries) {
  const keys = entries.map(([text, colour]) => element("span", { title: text }, swatch(colour), text));
  section.querySelector(".legend").replaceChildren(...keys);
}
