// The last piece that starts by `time`, or -1.
function pieceAt(starts, time) {
  let [low, high] = [0, starts.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (starts[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

function isSampled({ detail }, time) {
  return detail && (time < detail[0] || time > detail[1]);
}

function timelineView(section, timeline) {
  const { lanes, marks, names, shortNames, end } = timeline;
  const [canvas, ruler, status] = [".lanes", ".ruler canvas", "output"].map((it) => section.querySelector(it));
  const isOn = (name) => marks && section.querySelector(`[name=${name}]`).checked;
  const colours = names.map(functionColour);
  const pitch = clamp(Math.floor(520 / lanes.length), 4, 56);
  const left = clamp(7 * Math.max(...lanes.map((lane) => lane.label.length)) + 12, 56, 190);
  const seconds = (time, digits) => amount(time / 1e9, "s", digits);
  let wide = 1;
  const view = { from: 0, to: end, height: pitch - (pitch > 4 ? 1 : 0), top: (lane) => lane * pitch };
  view.x = (time) => left + ((time - view.from) / (view.to - view.from)) * wide;
  const shareAt = (x) => (x - left) / wide;
  const timeAt = (x) => view.from + shareAt(x) * (view.to - view.from);
  const digitsFor = (step) => clamp(Math.ceil(Math.log10(view.to / step)) + 1, 3, 15);
  for (const lane of lanes) {
    lane.start = Float64Array.from(lane.steps);
    for (let piece = 1; piece < lane.start.length; piece++) lane.start[piece] += lane.start[piece - 1];
  }

  // A pixel shows what runs at its middle. `seen` counts each function's pixels.
  function drawLane(pen, lane, top, seen) {
    const tickColour = themeColour("quiet");
    for (let x = left, next; x < left + wide; x = next) {
      const piece = pieceAt(lane.start, timeAt(x + 0.5));
      const until = view.x(lane.start[piece + 1] ?? Infinity);
      next = clamp(Math.round(until), x + 1, left + wide);
      const name = lane.name[piece] ?? -1;
      if (name < 0) {
        // A kernel narrower than a pixel would vanish from an idle stream, so it gets a short tick.
        pen.fillStyle = tickColour;
        if (lane.name[piece + 1] >= 0) pen.fillRect(Math.floor(until), top + view.height / 3, 1, view.height / 3);
        continue;
      }
      seen.set(name, (seen.get(name) ?? 0) + next - x);
      pen.fillStyle = colours[name];
      pen.fillRect(x, top, next - x, view.height);
      if (pitch < 14 || next - x < 6.4 * Math.min(shortNames[name].length, 16) + 8) continue;
      pen.fillStyle = "#111";
      fittedText(pen, shortNames[name], x + 4, top + Math.min(8, pitch / 2), next - x - 8);
    }
  }

  // From close by, a sample would pass for a long call. Returns a remark if any is in view.
  function veilSamples(pen) {
    if (view.x(view.from + timeline.spacing) - left < 4) return "";
    [pen.fillStyle, pen.globalAlpha] = [themeColour("paper"), 0.7];
    for (const [row, { detail }] of lanes.entries()) {
      if (!detail) continue;
      const [from, to] = detail.map((time) => clamp(view.x(time), left, left + wide));
      pen.fillRect(left, view.top(row), from - left, pitch);
      pen.fillRect(to, view.top(row), left + wide - to, pitch);
    }
    pen.globalAlpha = 1;
    const inset = (view.to - view.from) / wide;
    return lanes.some((lane) => isSampled(lane, view.from + inset) || isSampled(lane, view.to - inset))
      ? "Faded parts are only samples. "
      : "";
  }

  function drawRuler() {
    const pen = freshPen(ruler, 22);
    const step = Math.max(tickStep(view.to - view.from, Math.max(wide / 120, 2)), 1);
    label(pen, "time", 0, 9, "left");
    for (let tick = Math.ceil(view.from / step) * step; tick <= view.to; tick += step) {
      label(pen, seconds(tick, digitsFor(step)), view.x(tick), 9, view.x(tick) > left + wide - 40 ? "right" : "center");
      pen.fillRect(view.x(tick), 17, 1, 5);
    }
  }

  function draw() {
    const pen = freshPen(canvas, pitch * lanes.length);
    const seen = new Map();
    wide = canvas.clientWidth - left;
    pen.fillStyle = themeColour("quiet");
    lanes.forEach((lane, row) => {
      if (row % Math.ceil(15 / pitch) === Math.floor(7 / pitch))
        fittedText(pen, lane.label, 0, view.top(row + 0.5), left - 6);
    });
    pen.rect(left, 0, wide, pitch * lanes.length);
    pen.clip();
    for (const [row, lane] of lanes.entries()) drawLane(pen, lane, view.top(row), seen);
    const caution = veilSamples(pen);
    if (isOn("waits")) drawWaits(pen, marks.waits, view);
    const remark = isOn("messages") ? drawMessages(pen, marks.messages, view) : "";
    if (isOn("path")) drawCriticalPath(pen, marks.path, view);
    drawRuler();
    const digits = digitsFor((view.to - view.from) / 10);
    status.textContent = `${seconds(view.from, digits)} to ${seconds(view.to, digits)}. ${caution}${remark}`;
    const widest = [...seen].sort((a, b) => b[1] - a[1]).slice(0, 10);
    fillLegend(
      section,
      widest.map(([name]) => [shortNames[name], colours[name]]),
    );
  }

  function describe(x, y) {
    const [row, time] = [Math.floor(y / pitch), timeAt(x)];
    const lane = lanes[row];
    const piece = lane && x >= left ? pieceAt(lane.start, time) : -1;
    if (piece < 0 || lane.name[piece] < 0) return lane?.label;
    const length = isSampled(lane, time) ? "sampled" : `for ${seconds(lane.start[piece + 1] - lane.start[piece])}`;
    const lines = [
      bothNames(timeline, lane.name[piece]),
      `${lane.label}, at ${seconds(time, digitsFor((view.to - view.from) / 10))}, ${length}`,
    ];
    const waits = marks?.waits;
    const wait = waits?.lane.findIndex((each, at) => each === row && waits.start[at] <= time && time < waits.end[at]);
    if (wait >= 0) {
      lines.push(
        `Waits ${seconds(waits.end[wait] - waits.start[wait])} ${timeline.kinds[waits.kind[wait]]} for rank ${waits.partner[wait]}`,
      );
    }
    return lines.join("\n");
  }

  const moveTo = timelineMoves(section, canvas, view, timeline, shareAt, draw);

  function longestPiece(name) {
    let longest = [0, 0];
    for (const { start, name: ofPiece } of name < 0 ? [] : lanes) {
      for (let piece = ofPiece.indexOf(name); piece >= 0; piece = ofPiece.indexOf(name, piece + 1)) {
        if (start[piece + 1] - start[piece] > longest[1]) longest = [start[piece], start[piece + 1] - start[piece]];
      }
    }
    return longest;
  }

  // Goes to the longest wait for one of the ranks at fault, or else to the longest stay in the function.
  function show({ ranks, path }) {
    const waits = marks?.waits ?? { lane: [] };
    const length = (row) => waits.end[row] - waits.start[row];
    const [row] = [...waits.lane.keys()]
      .filter((at) => ranks.includes(waits.partner[at]))
      .sort((a, b) => length(b) - length(a));
    const [start, span] =
      row === undefined ? longestPiece(names.indexOf(path.at(-1))) : [waits.start[row], length(row)];
    moveTo(start - 2 * span, 5 * span || end);
  }

  addTip(canvas, describe);
  section.addEventListener("change", draw);
  for (const warning of timeline.warnings) addNote(section, warning);
  if (timeline.thinned.length)
    markThinned(
      section,
      `Shown: ${timeline.thinned.join("; ")}. To see all of a part, cut it out with “perfloom trace cut”.`,
    );
  return { draw, show };
}
