// What is drawn over a scan. Places are in the stage's CSS pixels.
const SCALE_BARS = [100, 50, 20, 10, 5, 2, 1];
const LINE_HEIGHT = 16;

// A dark edge keeps a line in sight on bone as on air.
function stroke(pen, colour, trace, dashed = false) {
  pen.beginPath();
  trace();
  pen.setLineDash(dashed ? [4, 4] : []);
  for (const [strokeStyle, lineWidth] of [["#000a", 3], [colour, 1.25]]) Object.assign(pen, { strokeStyle, lineWidth }).stroke();
  pen.setLineDash([]);
}

// Write beside a place, and below any earlier label that is in the way. `taken` has their boxes.
function write(pen, colour, text, [x, y], taken) {
  const width = pen.measureText(text).width;
  const covers = (box) => x < box.x + box.width && box.x < x + width && Math.abs(box.y - y) < LINE_HEIGHT;
  while (taken.some(covers)) y += LINE_HEIGHT;
  taken.push({ x, y, width });
  Object.assign(pen, { strokeStyle: "#000", lineWidth: 3, fillStyle: colour }).strokeText(text, x, y);
  pen.fillText(text, x, y);
}

// Each returns where its label goes, or nothing if it misses the slices that are shown.
const SHAPES = {
  line(pen, { line, colour, handles, dashed }, view) {
    if (view.slicesFrom(line[0][2]) > 0.5) return;
    const ends = line.map((voxel) => view.toScreen(view.volume.toPoint(voxel)));
    stroke(pen, colour, () => ends.forEach((end) => pen.lineTo(...end)), dashed);
    if (handles) stroke(pen, colour, () => ends.forEach(([x, y]) => pen.rect(x - 2.5, y - 2.5, 5, 5)));
    const [[x1, y1], [x2, y2]] = ends;
    return [(x1 + x2 + Math.hypot(x2 - x1, y2 - y1)) / 2 + 10, (y1 + y2) / 2];
  },
  // One between two slices still shows on the nearer. A `hollow` one shows on all but that.
  sphere(pen, { centre, radius, colour, dashed, hollow }, view) {
    const away = view.slicesFrom(centre[2]);
    const squared = radius ** 2 - (away * view.volume.gap) ** 2;
    if (away > 0.5 ? squared <= 0 : hollow) return;
    const [x, y] = view.toScreen(view.volume.toPoint(centre));
    const across = Math.max(Math.sqrt(Math.max(squared, 0)) * view.scale, 3);
    stroke(pen, colour, () => pen.arc(x, y, across, 0, 2 * Math.PI), dashed);
    return [x + across + 6, y];
  },
};

function drawOverlays(pen, overlays, view) {
  Object.assign(pen, { font: "13px sans-serif", textBaseline: "middle", lineJoin: "round" });
  const anchors = overlays.map((overlay) => SHAPES[overlay.line ? "line" : "sphere"](pen, overlay, view));
  const taken = [];
  overlays.forEach(({ label, colour }, index) => {
    if (anchors[index] && label) for (const line of label.split("\n")) write(pen, colour, line, anchors[index], taken);
  });

  const mm = SCALE_BARS.find((length) => length * view.scale <= 160) ?? SCALE_BARS.at(-1);
  const [right, y] = [view.width - 14, view.height - 14];
  const left = right - mm * view.scale;
  stroke(pen, "#fff", () => [[left, y - 6], [left, y], [right, y], [right, y - 6]].forEach((corner) => pen.lineTo(...corner)));
  write(pen, "#fff", `${mm} mm`, [left + 5, y - 11], []);
}

// Beside the slider: which slices have been shown, and which have an overlay.
function drawTrack(canvas, seen, overlays) {
  const pen = canvas.getContext("2d");
  const count = canvas.height;
  const tick = Math.ceil(count / 160);
  pen.clearRect(0, 0, 3, count);
  pen.fillStyle = "#5aa9d6";
  for (const slice of seen) pen.fillRect(0, count - 1 - slice, 1, 1);
  for (const { line, centre, colour } of overlays) {
    pen.fillStyle = colour;
    pen.fillRect(1, count - 1 - Math.round((centre ?? line[0])[2]) - (tick >> 1), 2, tick);
  }
}
