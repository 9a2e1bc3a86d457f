const MATRIX_CHART = { longestSide: 270, left: 56, right: 130, top: 10, bottom: 40 };

function matrixView(section, matrix) {
  const { longestSide, left, right, top, bottom } = MATRIX_CHART;
  const canvas = section.querySelector("canvas");
  const choice = section.querySelector("select");
  let side, cell, shade;

  function fillShade(pen, share, ...rectangle) {
    pen.globalAlpha = 0.2 + 0.8 * share;
    pen.fillStyle = shade;
    pen.fillRect(...rectangle);
    pen.globalAlpha = 1;
  }

  function drawAxes(pen) {
    for (let rank = 0; rank < matrix.ranks; rank += Math.max(1, tickStep(matrix.ranks, 7))) {
      const at = ((rank + 0.5) / matrix.block) * cell;
      label(pen, rank, left + at, top + side + 12, "center");
      label(pen, rank, left - 6, top + at, "right");
    }
    label(pen, "receiver", left + side / 2, top + side + 30, "center");
    pen.rotate(-Math.PI / 2);
    label(pen, "sender", -top - side / 2, 8, "center");
  }

  function draw() {
    side = clamp(canvas.clientWidth - left - right, 100, longestSide);
    cell = side / Math.ceil(matrix.ranks / matrix.block);
    const pen = freshPen(canvas, top + side + bottom);
    shade = themeColour("computation");
    const values = matrix[choice.value];
    const most = values.reduce((largest, value) => Math.max(largest, value), 1);
    pen.fillStyle = themeColour("panel");
    pen.fillRect(left, top, side, side);
    // A lone cell of one pixel would be too faint to see.
    const size = Math.max(cell, 2);
    values.forEach((value, pair) => {
      fillShade(pen, value / most, left + matrix.receiver[pair] * cell, top + matrix.sender[pair] * cell, size, size);
    });
    for (let y = 0; y < side; y += 2) fillShade(pen, 1 - y / side, left + side + 16, top + y, 12, 2);
    label(pen, amount(most, choice.value === "bytes" ? "B" : "messages"), left + side + 34, top + 6, "left");
    label(pen, "0", left + side + 34, top + side - 6, "left");
    drawAxes(pen);
  }

  function ranksOf(block) {
    const first = block * matrix.block;
    return matrix.block === 1 ? `rank ${first}` : `ranks ${first}-${Math.min(first + matrix.block, matrix.ranks) - 1}`;
  }

  addTip(
    canvas,
    (x, y) => {
      const [sender, receiver] = [Math.floor((y - top) / cell), Math.floor((x - left) / cell)];
      const pair = matrix.sender.findIndex((each, at) => each === sender && matrix.receiver[at] === receiver);
      if (pair < 0) return null;
      const traffic = `${amount(matrix.messages[pair])} messages, ${amount(matrix.bytes[pair], "B")}`;
      return `From ${ranksOf(sender)} to ${ranksOf(receiver)}\n${traffic}`;
    },
    () => [
      matrix.sender.map((sender, pair) => [left + (matrix.receiver[pair] + 0.5) * cell, top + (sender + 0.5) * cell]),
    ],
  );
  choice.addEventListener("change", draw);
  if (matrix.block > 1) markThinned(section, `A cell sums ${matrix.block} by ${matrix.block} ranks.`);
  return { draw };
}
