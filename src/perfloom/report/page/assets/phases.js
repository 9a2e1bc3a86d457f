function phasesView(section, { names, shortNames, shares, duration }) {
  const canvas = section.querySelector("canvas");
  const bins = [...shares[0].keys()];
  const edge = (bin) => (bin * duration) / bins.length;
  const texts = [...shortNames, "all others"];
  const colours = [...names.map(functionColour), "#888"];
  let plot;

  function draw() {
    const across = linearAxis("time", duration, (tick) => amount(tick, "s"));
    plot = freshPlot(
      canvas,
      280,
      across,
      linearAxis("share of the recorded time", 1, (tick) => `${Math.round(100 * tick)}%`),
    );
    for (const bin of bins) {
      const [from, to] = [bin, bin + 1].map((each) => Math.round(plot.x(edge(each))));
      let base = 0;
      shares.forEach((row, name) => {
        plot.pen.fillStyle = colours[name];
        plot.pen.fillRect(from, plot.y(base + row[bin]), to - from, plot.y(base) - plot.y(base + row[bin]));
        base += row[bin];
      });
    }
  }

  function describe(x) {
    const bin = bins.find((each) => plot.x(edge(each)) <= x && x < plot.x(edge(each + 1)));
    if (bin === undefined) return null;
    const parts = shares.map((row, name) => [row[bin], texts[name]]).filter(([share]) => share >= 0.005);
    const lines = parts.sort((a, b) => b[0] - a[0]).map(([share, text]) => `${percent(share)} ${text}`);
    return [`${amount(edge(bin), "s")} to ${amount(edge(bin + 1), "s")}`, ...lines].join("\n");
  }

  addTip(canvas, describe, () => [bins.map((bin) => [plot.x(edge(bin + 0.5)), plot.y(0.5)])]);
  fillLegend(
    section,
    texts.map((text, name) => [text, colours[name]]).filter((_, name) => shares[name].some((share) => share >= 0.005)),
  );
  return { draw };
}
