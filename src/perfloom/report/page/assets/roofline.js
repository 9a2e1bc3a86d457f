function rooflineView(section, { names, shortNames, intensity, rate, bandwidth, ceiling, leftOut }) {
  const canvas = section.querySelector("canvas");
  const [least, most] = [Math.min(...intensity) / 10, Math.max(...intensity) * 10];
  const across = logAxis("arithmetic intensity, FLOP for each byte to or from DRAM", least, most, (tick) =>
    amount(tick),
  );
  const up = logAxis("performance", Math.min(...rate) / 5, Math.max(...rate, ...ceiling) * 5, (tick) =>
    amount(tick, "FLOP/s"),
  );
  // Peaks that are derived from a load differ a little from kernel to kernel.
  const peaks = bandwidth.filter(
    (peak, at) => peak && bandwidth.findIndex((other) => Math.abs(other / peak - 1) < 0.1) === at,
  );
  let dots = [];
  let pointed = -1;

  // Where there is room, so that colour is not the only key.
  function nameDots(pen) {
    const named = [];
    [pen.fillStyle, pen.textAlign] = [themeColour("ink"), "left"];
    for (const dot of dots.slice(0, 12)) {
      if (named.some(({ x, y }) => Math.abs(x - dot.x) < 220 && Math.abs(y - dot.y) < 14)) continue;
      fittedText(pen, shortNames[dot.kernel], dot.x + 10, dot.y + 6, Math.min(canvas.clientWidth - dot.x - 40, 210));
      named.push(dot);
    }
  }

  function draw() {
    const { pen, x, y } = freshPlot(canvas, 380, across, up);
    pen.lineWidth = 2;
    for (const peak of peaks)
      strokeLine(
        pen,
        [least, most].map((each) => [x(each), y(each * peak)]),
        themeColour("quiet"),
      );
    dots = names.map((_, kernel) => ({ kernel, x: x(intensity[kernel]), y: y(rate[kernel]) }));
    for (const { kernel, ...at } of dots) {
      const colour = functionColour(names[kernel]);
      if (ceiling[kernel] && (dots.length <= 12 || kernel === pointed)) {
        const ridge = bandwidth[kernel] ? ceiling[kernel] / bandwidth[kernel] : least;
        pen.lineWidth = 2;
        strokeLine(
          pen,
          [ridge, most].map((each) => [x(each), y(ceiling[kernel])]),
          colour,
          [6, 4],
        );
      }
      drawDot(pen, at.x, at.y, kernel === pointed ? 9 : 6, colour);
    }
    nameDots(pen);
    section.querySelector("output").textContent = pointed < 0 ? "" : `The large dot is ${shortNames[pointed]}.`;
  }

  function describe(x, y) {
    const kernel = nearestDot(dots, x, y)?.kernel;
    return (
      names[kernel] &&
      `${bothNames({ names, shortNames }, kernel)}\n${amount(rate[kernel], "FLOP/s")} at ${amount(intensity[kernel])} FLOP/B`
    );
  }

  function show({ path }) {
    pointed = names.indexOf(path[0]);
    draw();
  }

  addTip(canvas, describe, () => [dots.map(({ x, y }) => [x, y])]);
  fillLegend(section, [
    ...peaks.map((peak) => [`DRAM's peak, ${amount(peak, "B")}/s`, "var(--quiet)"]),
    ...names.slice(0, 12).map((name, kernel) => [shortNames[kernel], functionColour(name)]),
  ]);
  if (leftOut) markThinned(section, `${count(leftOut, "kernel")} left out.`);
  return { draw, show };
}
