const HEAT_CHART = { row: 22, top: 22, right: 160, bottom: 42 };
// Viridis, whose lightness rises evenly for every kind of colour vision.
const HEAT_COLOURS = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];

function heatColour(share) {
  const place = clamp(share, 0, 1) * (HEAT_COLOURS.length - 1);
  const [below, above] = [HEAT_COLOURS[Math.floor(place)], HEAT_COLOURS[Math.ceil(place)]];
  return `rgb(${below.map((part, at) => Math.round(part + (above[at] - part) * (place % 1)))})`;
}

function heatView(section, heat, { unit }) {
  const { row: pitch, top, right, bottom } = HEAT_CHART;
  const [canvas, scope, scale, status] = ["canvas", "[name=scope]", "[name=scale]", "output"].map((it) =>
    section.querySelector(it),
  );
  const columns = heat.first.length;
  const base = top + pitch * heat.names.length;
  const left = () =>
    Math.min(6.6 * Math.max(...heat.shortNames.map((text) => text.length)) + 30, canvas.clientWidth / 4);
  const cell = () => (canvas.clientWidth - left() - right) / columns;
  const isGrouped = heat.first[0] !== heat.last[0];
  const gap = isGrouped ? 4 : 1;
  let pointed = -1;

  function drawRow(pen, values, row, most) {
    const [start, width, y, end] = [left(), cell(), top + row * pitch, canvas.clientWidth];
    values.largest[row].forEach((value, column) => {
      const [from, to] = [column, column + 1].map((edge) => Math.round(start + edge * width));
      [value, values.least[row][column]].forEach((each, half) => {
        pen.fillStyle = heatColour(each / (most || 1));
        pen.fillRect(from, y + (half * pitch) / 2, to - from - (width > 12 ? 1 : 0), pitch / 2 - half * gap);
      });
    });
    pen.fillStyle = functionColour(heat.names[row]);
    pen.fillRect(0, y + 6, 10, 10);
    pen.font = `${row === pointed ? "bold " : ""}12px system-ui, sans-serif`;
    [pen.fillStyle, pen.textAlign] = [themeColour(row === pointed ? "alert" : "ink"), "left"];
    fittedText(pen, heat.shortNames[row], 16, y + pitch / 2, start - 22);
    label(pen, amount(values.mean[row], unit), end - 84, y + pitch / 2, "right");
    label(pen, values.imbalance[row]?.toFixed(2) ?? "", end - 2, y + pitch / 2, "right");
    pen.font = "12px system-ui, sans-serif";
  }

  function draw() {
    const pen = freshPen(canvas, base + bottom);
    const values = heat[scope.value];
    const largest = values.largest.map((row) => Math.max(...row));
    const most = scale.value === "shared" && Math.max(...largest);
    for (const row of heat.names.keys()) drawRow(pen, values, row, most || largest[row]);
    for (let column = 0; column < columns; column += Math.ceil(48 / cell())) {
      label(pen, heat.first[column], left() + (column + 0.5) * cell(), base + 10, "center");
    }
    label(pen, "rank", left() + (columns * cell()) / 2, base + 30, "center");
    label(pen, "mean", canvas.clientWidth - 84, 10, "right");
    label(pen, "max/mean", canvas.clientWidth - 2, 10, "right");
    const key = canvas.clientWidth < 600 ? 0 : left();
    for (let x = 0; x < 100; x++) {
      pen.fillStyle = heatColour(x / 99);
      pen.fillRect(key + 12 + x, 4, 1, 10);
    }
    label(pen, "0", key, 10, "left");
    label(pen, most ? amount(most, unit) : "each row's largest", key + 118, 10, "left");
    const worst = () =>
      `${heat.shortNames[pointed]}: rank ${values.worst_rank[pointed]} has ${values.imbalance[pointed]?.toFixed(2)} times the mean.`;
    status.textContent = values.imbalance[pointed] ? worst() : "";
  }

  function describe(x, y) {
    const [row, column] = [Math.floor((y - top) / pitch), Math.floor((x - left()) / cell())];
    const value = heat[scope.value].largest[row]?.[column];
    if (value === undefined) return bothNames(heat, row);
    const [first, last] = [heat.first[column], heat.last[column]];
    const ranks =
      first === last
        ? `Rank ${first}:`
        : `Ranks ${first}-${last}: ${amount(heat[scope.value].least[row][column], unit)} to`;
    return `${bothNames(heat, row)}\n${ranks} ${amount(value, unit)}`;
  }

  function show({ path }) {
    pointed = heat.names.indexOf(path.findLast((name) => heat.names.includes(name)));
    scope.value = "total";
    draw();
  }

  addTip(canvas, describe, () =>
    heat.names.map((_, row) =>
      heat.first.map((_, column) => [left() + (column + 0.5) * cell(), top + (row + 0.5) * pitch]),
    ),
  );
  section.addEventListener("change", draw);
  const thinned = [
    heat.functions > heat.names.length && `Shown: ${heat.names.length} of ${count(heat.functions, "function")}.`,
    isGrouped &&
      "A cell stands for neighbouring ranks: its upper half is their largest cost, and its lower half their least.",
  ];
  markThinned(section, thinned.filter(Boolean).join(" "));
  return { draw, show };
}
