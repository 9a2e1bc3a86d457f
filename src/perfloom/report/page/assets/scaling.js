function scalingView(section, { unit, metric, mode, sizes, efficiency, grid, ideal, curves }) {
  const canvas = section.querySelector("canvas");
  const measured = curves.flatMap((curve) => curve.measured).filter((value) => value > 0);
  const most = Math.max(...measured, ...curves.flatMap((curve) => curve.modelled ?? []));
  // A cost near zero, such as MPI's on one rank, would squeeze all others to the top.
  const least = Math.min(...[most, ...measured, ...ideal].filter((value) => value >= most / 1e4));
  const title = `${metric} per rank${unit ? "" : " (unit unknown)"}`;
  const up = logAxis(title, least / 1.5, most * 1.5, (tick) => amount(tick, unit));
  const across = {
    ...logAxis("ranks", grid[0] / 1.1, grid.at(-1) * 1.1, (tick) => amount(tick, null, 7)),
    ticks: [...sizes, grid.at(-1)],
  };
  const colour = (at) => (at ? functionColour(curves[at].name) : "var(--ink)");
  let dots = [];
  let pointed = -1;

  function draw() {
    const { pen, x, y } = freshPlot(canvas, 380, across, up);
    const points = (xs, ys) => xs.flatMap((size, at) => (ys[at] > 0 ? [[x(size), y(ys[at])]] : []));
    strokeLine(pen, points(grid, ideal), themeColour("quiet"), [5, 4]);
    dots = curves.map((curve, at) => {
      const shade = at ? colour(at) : themeColour("ink");
      pen.lineWidth = at === pointed ? 5 : 2;
      if (curve.modelled) strokeLine(pen, points(grid, curve.modelled), shade);
      else strokeLine(pen, points(sizes, curve.measured), shade, [2, 4]);
      const own = sizes
        .map((size, run) => ({ at, run, x: x(size), y: y(curve.measured[run]) }))
        .filter((dot) => Number.isFinite(dot.y));
      for (const dot of own) drawDot(pen, dot.x, dot.y, 4, shade);
      return own;
    });
  }

  function describe(x, y) {
    const dot = nearestDot(dots.flat(), x, y);
    if (!dot) return null;
    const { label: name, measured: values, model } = curves[dot.at];
    const remark = dot.at ? model : `${percent(efficiency[dot.run])} efficiency`;
    return `${name}\n${amount(values[dot.run], unit)} on ${count(sizes[dot.run], "rank")}\n${remark ?? ""}`.trim();
  }

  function show({ path }) {
    pointed = curves.findIndex((curve) => JSON.stringify(curve.path) === JSON.stringify(path));
    draw();
  }

  addTip(canvas, describe, () => dots.map((row) => row.map(({ x, y }) => [x, y])));
  fillLegend(
    section,
    curves.map(({ label: text, model }, at) => [model?.includes("p") ? `${text}: ${model}` : text, colour(at)]),
  );
  addNote(section, `The dashed line is perfect ${mode} scaling, and a dotted one joins costs that have no model.`);
  if (!curves[0].modelled) addNote(section, "Models need runs of four sizes.");
  return { draw, show };
}
