const FLAME_ROW = 20;

// Nodes come in pre-order, so each starts where the last one of its depth ended.
function layOutFlame(flame) {
  const whole = { left: 0, width: 0, depth: -1, children: [] };
  const open = [whole];
  const boxes = flame.depth.map((depth, node) => {
    const parent = open[depth];
    const elder = parent.children.at(-1);
    const left = elder ? elder.left + elder.width : parent.left;
    const box = { node, depth, left, width: Math.max(flame.inclusive[node], 0), parent, children: [] };
    if (box.width > 0) parent.children.push(box);
    whole.width = Math.max(whole.width, left + box.width);
    open[depth + 1] = box;
    return box;
  });
  return { whole, boxes };
}

// `load(flame, look)` shows a tree. A look gives each node's `colour(node)` and `describe(node)`.
function flameGraph(section) {
  const [canvas, search, reset, status] = ["canvas", "[type=search]", "button", "output"].map((it) =>
    section.querySelector(it),
  );
  let flame, look, boxes, whole, zoom;
  let drawn = [];

  function markMatches() {
    const wanted = search.value.toLowerCase();
    const matches = flame.names.map(
      (_, name) => wanted !== "" && bothNames(flame, name).toLowerCase().includes(wanted),
    );
    let covered = 0;
    let coveredUntil = 0;
    for (const box of boxes) {
      if (matches[flame.name[box.node]] && box.left + box.width / 2 > coveredUntil) {
        covered += box.width;
        coveredUntil = box.left + box.width;
      }
    }
    const zoomed = zoom === whole ? "" : `Zoomed to ${flame.shortNames[flame.name[zoom.node]]}. `;
    status.textContent = zoomed + (wanted ? `Matches cover ${percent(covered / (whole.width || 1))}.` : "");
    return (name) => !wanted || matches[name];
  }

  function draw() {
    const isLit = markMatches();
    const width = canvas.clientWidth;
    const x = (position) => ((position - zoom.left) * width) / zoom.width;
    drawn = boxes
      .map((box) => ({ box, from: Math.max(x(box.left), 0), to: Math.min(x(box.left + box.width), width) }))
      .filter(({ from, to }) => to - from >= 0.5);
    const pen = freshPen(canvas, FLAME_ROW * drawn.reduce((rows, { box }) => Math.max(rows, box.depth + 1), 1));
    for (const { box, from, to } of drawn) {
      const name = flame.name[box.node];
      pen.globalAlpha = isLit(name) ? (box.depth < zoom.depth ? 0.7 : 1) : 0.25;
      pen.fillStyle = look.colour(box.node);
      pen.fillRect(from, box.depth * FLAME_ROW, Math.max(to - from - 1, 0.5), FLAME_ROW - 1);
      pen.fillStyle = "#111";
      fittedText(pen, flame.shortNames[name], from + 4, (box.depth + 0.5) * FLAME_ROW, to - from - 8);
    }
    if (!drawn.length) label(pen, "There is no cost to show.", 0, FLAME_ROW / 2, "left");
    reset.disabled = zoom === whole;
  }

  function boxAt(x, y) {
    const depth = Math.floor(y / FLAME_ROW);
    return drawn.find(({ box, from, to }) => box.depth === depth && from <= x && x < to)?.box;
  }

  function zoomTo(box) {
    zoom = box ?? zoom;
    draw();
  }

  // Goes as far down a list of names as the tree does.
  function zoomToPath(path) {
    let box = whole;
    for (const name of path) {
      const child = box.children.find(({ node }) => flame.names[flame.name[node]] === name);
      if (!child) break;
      box = child;
    }
    zoomTo(box);
    canvas.parentElement.scrollTop = (box.depth - 8) * FLAME_ROW;
  }

  function load(tree, treeLook) {
    const path = [];
    for (let box = zoom; box !== whole && tree.names === flame.names; box = box.parent)
      path.unshift(flame.names[flame.name[box.node]]);
    [flame, look] = [tree, treeLook];
    ({ whole, boxes } = layOutFlame(flame));
    zoomToPath(path);
    markThinned(section, flame.leftOut ? `${count(flame.leftOut, "tiny or deep call path")} left out.` : "");
  }

  const sibling = (step) => zoom.parent?.children[zoom.parent.children.indexOf(zoom) + step];
  onKeys(canvas, {
    ArrowDown: () => zoomTo(zoom.children[0]),
    ArrowUp: () => zoomTo(zoom.parent),
    ArrowLeft: () => zoomTo(sibling(-1)),
    ArrowRight: () => zoomTo(sibling(1)),
    Escape: () => zoomTo(whole),
    "/": () => search.focus(),
  });
  addTip(canvas, (x, y) => {
    const node = boxAt(x, y)?.node;
    return node === undefined ? null : `${bothNames(flame, flame.name[node])}\n${look.describe(node)}`;
  });
  canvas.addEventListener("click", (event) => zoomTo(boxAt(event.offsetX, event.offsetY)));
  reset.addEventListener("click", () => zoomTo(whole));
  search.addEventListener("input", draw);
  return { draw, load, zoomToPath };
}
