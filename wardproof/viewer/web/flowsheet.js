// Draws annotation/flowsheet.py's sheet: rows on one time axis, where ICU hour h is (h - 1, h].
const LABELS = 216;
const HEIGHTS = { title: 17, values: 17, spans: 15, score: 14, risk: 46 };
const TICKS = [1, 2, 3, 6, 12, 24, 48, 96, 168, 336, 720];
const WIDEST = 30000;

const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const written = (value) => String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
const excess = ({ low, high }, value) =>
  low != null && value < low ? value - low : high != null && value > high ? value - high : 0;
const marked = (series, value) => written(value) + ["↓", "", "↑"][Math.sign(excess(series, value)) + 1];

function usual({ label, low, high }) {
  const limits = [low != null && `under ${low}`, high != null && `over ${high}`].filter(Boolean);
  return limits.length ? `${label} is marked ${limits.join(" or ")}.` : "";
}

// The last value by the end of an hour, with its age if it is from an earlier one.
function valueAt(series, hour) {
  const n = series.times.findLastIndex((time) => time <= hour);
  if (n < 0) return null;
  const age = hour - Math.ceil(series.times[n]);
  const look = `${excess(series, series.values[n]) ? "alarm" : ""} ${age ? "old" : ""}`;
  return el("span", { class: look }, marked(series, series.values[n]));
}

// Each kind of row draws itself in a box of `height`, and says what it holds at an hour.
const ROWS = {
  lines: {
    label: (row) => [row.lines.map((x) => x.label).join(", "), row.lines[0].unit],
    at: (row, hour) => row.lines.map((line) => valueAt(line, hour)),
    draw(row, x, height, width) {
      const values = row.lines.flatMap((line) => line.values);
      if (!values.length) return absent(height);
      const limits = row.lines.flatMap((line) => [line.low, row.lines.length > 1 ? null : line.high]);
      const ends = [...values, ...limits.filter((limit) => limit != null)];
      const [least, most] = [Math.min, Math.max].map((end) => ends.reduce((a, b) => end(a, b)));
      const y = (value) => height - 5 - ((value - least) / (most - least || 1)) * (height - 10);
      const guides = limits.filter((limit) => limit != null).map((limit) => [
        shape("line", { class: "limit", x1: 0, x2: width, y1: y(limit), y2: y(limit) }),
        shape("text", { class: "scale", x: width - 2, y: y(limit) + 3 }, String(limit)),
      ]);
      return [guides, row.lines.map((line) => curve(line, x, y, height))];
    },
  },
  values: {
    label: (row) => [row.label, row.unit],
    at: valueAt,
    // Where numbers would overlap, the most abnormal is written and the others leave a tick.
    draw(row, x, height) {
      if (!row.values.length) return absent(height);
      const order = [...row.values.keys()];
      order.sort((a, b) => Math.abs(excess(row, row.values[b])) - Math.abs(excess(row, row.values[a])));
      const taken = [];
      return order.map((n) => {
        const [at, text] = [x(row.times[n]), marked(row, row.values[n])];
        const [half, look] = [3.3 * text.length + 2, excess(row, row.values[n]) ? "out" : "in"];
        const tick = shape("rect", { class: look, x: at - 1, y: height - 3, width: 2, height: 3 });
        if (taken.some(([other, reach]) => Math.abs(other - at) < reach + half)) return tick;
        taken.push([at, half]);
        return [tick, shape("text", { class: `number ${look}`, x: at, y: height - 5 }, text)];
      });
    },
  },
  spans: {
    label: (row) => [row.label, ""],
    at(row, hour) {
      const now = row.spans.filter(([start, end]) => start <= hour && end > hour - 1);
      return (now.findLast(([, , , hollow]) => !hollow) ?? now.at(-1))?.[2];
    },
    draw: (row, x, height) =>
      row.spans.map(([start, end, , hollow]) => {
        const width = Math.max(x(end) - x(start), row.style === "culture" ? 7 : 3);
        const box = { x: x(start) - (end > start ? 0 : width / 2), y: 3, width, height: height - 6 };
        return shape("rect", { class: `${row.style} ${hollow ? "hollow" : ""}`, rx: 1, ...box });
      }),
  },
  score: {
    label: (row) => [row.label, ""],
    at: (row, hour) => row.points[hour - 1],
    draw(row, x, height) {
      const starts = [...row.points.keys()].filter((n) => row.points[n] !== row.points[n - 1]);
      return starts.map((start, n) => {
        const [left, right] = [x(start), x(starts[n + 1] ?? row.points.length)];
        const depth = Math.min(row.points[start] / row.most, 1);
        const box = { x: left, y: 1, width: right - left, height: height - 2 };
        const digits = { class: "number in", x: left + Math.min((right - left) / 2, 9), y: height - 3 };
        return [
          shape("rect", { class: "points", "fill-opacity": 0.04 + 0.66 * depth, ...box }),
          right - left > 5 + 4 * String(row.points[start]).length &&
            shape("text", digits, String(row.points[start])),
        ];
      });
    },
  },
  risk: {
    label(row) {
      const known = row.values.filter((value) => value !== null);
      return [row.label, known.length ? `${written(Math.min(...known))} to ${written(Math.max(...known))}` : ""];
    },
    at(row, hour) {
      const [value, alert] = [row.values, row.alerts].map((x) => x[hour - row.first_hour]);
      if (value === undefined) return null;
      return el("span", { class: alert && "alarm" }, value === null ? "unscored" : written(value));
    },
    draw(row, x, height, width) {
      if (row.values.every((value) => value === null)) return absent(height, "unscored");
      const known = [...row.values, row.threshold].filter((value) => value !== null);
      const [least, most] = [Math.min(...known), Math.max(...known)];
      const y = (value) => height - 4 - ((value - least) / (most - least || 1)) * (height - 9);
      const steps = row.values.map((value, n) => {
        const [left, right] = [x(row.first_hour + n - 1), x(row.first_hour + n)];
        const start = row.values[n - 1] == null ? `M${left} ` : "V";
        return value === null ? "" : `${start}${y(value)}H${right}`;
      });
      const alerts = row.alerts.map((alert, n) => {
        const left = x(row.first_hour + n - 1);
        return alert && shape("rect", { class: "alert", x: left, y: 1, width: x(1) - x(0), height: height - 2 });
      });
      const level = row.threshold === null ? null : y(row.threshold);
      return [
        alerts,
        level !== null && shape("line", { class: "limit", x1: 0, x2: width, y1: level, y2: level }),
        level !== null && shape("text", { class: "scale", x: width - 2, y: level + 3 }, written(row.threshold)),
        shape("path", { class: "risk", d: steps.join("") }),
      ];
    },
  },
};

const absent = (height, text = "not measured") => shape("text", { class: "absent", x: 8, y: height / 2 + 4 }, text);

function curve(line, x, y, height) {
  const points = line.values.map((value, n) => [x(line.times[n]), y(value), value]);
  if (!points.length) return null;
  const dots = (out) =>
    points.filter(([, , value]) => Boolean(excess(line, value)) === out).map(([a, b]) => `M${a} ${b}h0`);
  const highest = points.reduce((a, b) => (b[2] > a[2] ? b : a));
  const lowest = points.reduce((a, b) => (b[2] < a[2] ? b : a));
  const extremes = [...new Set([highest, lowest])].map(([a, b, value]) => {
    const place = { x: a + 5, y: Math.min(Math.max(b + 4, 10), height - 2) };
    return shape("text", { class: `extreme ${excess(line, value) ? "out" : "in"}`, ...place }, written(value));
  });
  return [
    shape("path", { class: "trace", d: `M${points.map(([a, b]) => `${a} ${b}`).join("L")}` }),
    shape("path", { class: "dots", d: dots(false).join("") }),
    shape("path", { class: "dots abnormal", d: dots(true).join("") }),
    extremes,
  ];
}

class Flowsheet {
  // `onHour` hears the hour that was clicked. `node` must be on the page before `draw`.
  constructor(sheet, onHour) {
    Object.assign(this, { sheet, onHour, zoom: 1, marks: [], hour: null });
    this.node = el("div", { class: "flowsheet", role: "img", "aria-label": "The stay, hour by hour" });
    this.rows = sheet.sections.flatMap(({ title, rows }) =>
      title ? [{ kind: "title", title, empty: !rows.length }, ...rows] : rows,
    );
    new ResizeObserver(() => this.drawnFor === this.size() || this.draw()).observe(this.node);
  }

  size() {
    return `${this.node.offsetWidth} ${this.node.offsetHeight}`;
  }

  draw() {
    if (!this.node.isConnected) return;
    this.drawnFor = this.size();
    const [from, to] = this.sheet.span;
    const width = Math.max(this.node.offsetWidth - LABELS - 18, 200) * this.zoom;
    this.perHour = (width - 44) / (to - from);
    this.x = (time) => Math.round(10 * (14 + (time - from) * this.perHour)) / 10;
    const heights = this.heights();
    let top = 0;
    const drawn = this.rows.map((row, n) => {
      const own = row.kind === "title" ? [] : ROWS[row.kind].draw(row, this.x, heights[n], width);
      const rule = row.kind === "title"
        ? shape("rect", { class: "band", width, height: heights[n] })
        : shape("line", { class: "rule", x2: width, y1: heights[n], y2: heights[n] });
      const group = shape("g", { transform: `translate(0 ${top})` }, rule, own);
      top += heights[n];
      return group;
    });
    const ticks = this.ticks();
    const [began, ended] = this.sheet.recorded.map(this.x);
    const plot = shape(
      "svg",
      { width, height: top, class: this.onHour ? "plot clickable" : "plot" },
      shape("rect", { class: "outside", width: Math.max(began, 0), height: top }),
      shape("rect", { class: "outside", x: ended, width: Math.max(width - ended, 0), height: top }),
      ticks.map((h) => shape("line", { class: "rule", x1: this.x(h - 0.5), x2: this.x(h - 0.5), y2: top })),
      drawn,
    );
    this.readouts = this.rows.map(() => el("span", { class: "readout" }));
    this.now = el("b");
    this.cursor = el("div", { class: "cursor", hidden: true });
    this.lines = el("div");
    this.flags = el("div");
    const numbers = ticks.map((h) => shape("text", { class: "number in", x: this.x(h - 0.5), y: 14 }, String(h)));
    const pointer = {
      onpointermove: (event) => this.point(this.hourOf(event, plot)),
      onpointerleave: () => this.point(null),
      onclick: (event) => this.onHour?.(this.hourOf(event, plot)),
    };
    this.node.replaceChildren(
      el(
        "div",
        { class: "grid", style: `grid-template-columns: ${LABELS}px ${width}px` },
        el("div", { class: "corner" }, "ICU hour", this.now),
        el("div", { class: "axis", ...pointer }, shape("svg", { width, height: 20 }, numbers), this.flags),
        el("div", { class: "labels" }, this.rows.map((row, n) => this.label(row, n, heights[n]))),
        el("div", { class: "area", ...pointer }, plot, this.cursor, this.lines),
      ),
    );
    this.mark(this.marks);
  }

  // The vital signs share what room is left by the rows above the other results.
  heights() {
    const fixed = this.rows.map((row) => HEIGHTS[row.kind] ?? 0);
    const used = fixed.slice(0, this.rows.findLastIndex((row) => row.kind === "title") + 1);
    const room = this.node.offsetHeight - 44 - used.reduce((a, b) => a + b);
    const each = Math.floor(room / fixed.filter((height) => !height).length);
    return fixed.map((height) => height || Math.min(Math.max(each, 38), 72));
  }

  ticks() {
    const [from, to] = this.sheet.span;
    const step = TICKS.find((hours) => hours * this.perHour >= 40) ?? Math.ceil(40 / this.perHour);
    const first = Math.ceil((from + 1) / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, n) => (first + n) * step);
  }

  label(row, n, height) {
    const style = `height: ${height}px`;
    if (row.kind === "title") return el("div", { class: "title", style }, row.title, row.empty && ": none recorded");
    const [name, unit] = ROWS[row.kind].label(row);
    const title = [name, ...(row.lines ?? [row]).map(usual)].join(" ");
    const named = el("span", { class: "name" }, name, el("small", {}, ` ${unit}`));
    return el("div", { class: `label ${row.kind}`, style, title }, named, this.readouts[n]);
  }

  hourOf(event, plot) {
    const [from, to] = this.sheet.span;
    const time = from + (event.clientX - plot.getBoundingClientRect().left - this.x(from)) / this.perHour;
    return Math.min(Math.max(Math.ceil(time), from + 1), to) + 0;
  }

  // Show each row's value at the hour under the pointer, or else at the first mark.
  point(hour) {
    this.cursor.hidden = hour === null;
    hour ??= this.marks.find((mark) => !mark.other)?.hour ?? null;
    this.cursor.style.cssText = `left: ${this.x(hour - 1)}px; width: ${this.perHour}px`;
    this.now.textContent = hour ?? "";
    this.rows.forEach((row, n) => {
      const shown = hour === null || row.kind === "title" ? null : ROWS[row.kind].at(row, hour);
      this.readouts[n].replaceChildren();
      filled(this.readouts[n], {}, [shown]);
    });
  }

  // Each mark is an onset: { hour, text, other }, where `other` is someone else's.
  mark(marks) {
    this.marks = marks;
    const [from, to] = this.sheet.span;
    const placed = (kind, { hour, text, other }) => {
      const left = this.x(Math.min(Math.max(hour - 0.5, from), to));
      return el("div", { class: `${kind} ${other ? "other" : ""}`, style: `left: ${left}px` }, kind === "flag" && text);
    };
    this.lines.replaceChildren(...marks.map((mark) => placed("onset", mark)));
    this.flags.replaceChildren(...marks.map((mark) => placed("flag", mark)));
    this.point(null);
  }

  // Zoom about the onset if there is one, or else about the middle of what is in view.
  zoomBy(factor) {
    const middle = (this.node.clientWidth - LABELS) / 2;
    const from = this.sheet.span[0];
    const about = this.marks[0]?.hour ?? from + (this.node.scrollLeft + middle - this.x(from)) / this.perHour;
    if (factor > 1 && (this.perHour > 60 || this.node.scrollWidth * factor > WIDEST)) return;
    const { scrollTop } = this.node;
    this.zoom = Math.max(this.zoom * factor, 1);
    this.draw();
    this.node.scrollTo(this.x(about) - middle, scrollTop);
  }
}
