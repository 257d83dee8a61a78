// The tool that draws and corrects marks. A mark's `whole` and `solid` are each a slice, and the
// ends of a `long` and a `short` axis as [column, row]. The form changes only when a drag ends.
const REACH = 7; // CSS pixels within which an end is picked up
const SLIP = { mouse: 3, pen: 6, touch: 10 }; // and under which a drag is a click
const COLOURS = { chosen: "#ffd75e", other: "#7fe08a", solid: "#6fd3ff" };

class Calipers {
  name = "Measure";
  key = "m";

  constructor(form) {
    this.form = form;
  }

  get view() {
    return this.form.chart;
  }

  inMillimetres({ long, short }) {
    const points = (ends) => ends && ends.map((pixel) => this.view.volume.toPoint(pixel));
    return { long: points(long), short: points(short) };
  }

  // Rounded as the server rounds them, so that an answer comes back as it was sent.
  inPixels({ long, short }, slice) {
    const pixels = (ends) => ends && ends.map((point) => this.view.volume.toPixel(point).map((value) => Math.round(value * 1000) / 1000));
    return { slice, long: pixels(long), short: pixels(short) };
  }

  // Return the part and axis that a mark still lacks, if any.
  lacking(mark) {
    if (!mark.whole.short) return ["whole", "short"];
    if (!this.form.isPartSolid(mark)) return null;
    return !mark.solid ? ["solid", "long"] : !mark.solid.short ? ["solid", "short"] : null;
  }

  cursor(point) {
    return this.form.data.closed ? "default" : this.#target(point).end === undefined ? "crosshair" : "move";
  }

  start(point, pointerType) {
    const { view, form } = this;
    // A projection hides which slice a thing is on, so a click goes there instead of measuring.
    if (view.mip) {
      const peak = view.volume.peak(view.volume.toPixel(point), view.slab);
      view.mip = false;
      return view.goTo(peak?.slice ?? view.slice);
    }
    view.bare = false;
    const { markIndex, part, axis, end } = this.#target(point);
    const { marks } = form.answer;
    const [mark, slice, from] = [marks[markIndex] ?? { whole: null, solid: null, attributes: {} }, view.slice, this.#inside(point)];
    const before = mark[part] && this.inMillimetres(mark[part]);
    const changed = (axes) => Object.assign([...marks], { [markIndex]: { ...mark, [part]: this.inPixels(axes, slice) } });
    let axes;
    return {
      move: (now) => {
        if (form.data.closed || (!axes && distance(now, point) * view.scale < (SLIP[pointerType] ?? SLIP.touch))) return;
        const to = this.#inside(now);
        let drawn = { long: [from, to], short: null };
        if (end !== undefined) drawn = withEndMoved(before, axis, end, to);
        else if (axis === "short") drawn = withShort(before, from, to);
        if ([drawn.long, drawn.short].some((ends) => ends && !(distance(...ends) * view.scale >= 1))) return;
        this.show(changed((axes = drawn)), markIndex);
      },
      end: () => {
        if (axes) {
          form.setMarks(changed(longerFirst(axes)), markIndex);
          if (!this.lacking(changed(axes)[markIndex])) view.restFinger();
          return;
        }
        const clicked = marks.findIndex((mark) => this.#near(mark, point, 0.5));
        if (clicked >= 0) form.choose(clicked);
      },
      cancel: () => this.show(marks, form.chosen),
    };
  }

  show(marks, chosen) {
    const shapes = marks.flatMap((mark, markIndex) => {
      const colour = markIndex === chosen ? COLOURS.chosen : COLOURS.other;
      const size = (title, axes) => axes && `${title}: ${sizeOf(this.inMillimetres(axes))}`;
      const labels = [size(`Nodule ${markIndex + 1}`, mark.whole), size("Solid part", mark.solid)];
      if (mark.solid?.slice === mark.whole.slice) labels[0] += `\n${labels.pop()}`; // clear of the nodule
      const lines = (axes, label, lineColour) =>
        (axes ? [axes.long, axes.short] : []).filter(Boolean).map((ends, k) => ({
          line: ends.map((end) => [...end, axes.slice]),
          colour: lineColour,
          handles: markIndex === chosen,
          label: k === 0 && label,
        }));
      // A ring on the slices next to a mark's own, so that no nodule is marked twice.
      const radius = distance(...this.inMillimetres(mark.whole).long) / 2;
      const ring = { centre: [...middle(mark.whole.long), mark.whole.slice], radius, colour: `${colour}99`, dashed: true, hollow: true };
      return [ring, ...lines(mark.whole, labels[0], colour), ...lines(mark.solid, labels[1], COLOURS.solid)];
    });
    this.view.overlay(shapes);
  }

  // What a drag from a point would do: go on with the chosen mark, move an end, or begin a mark.
  #target(point) {
    const { view, form } = this;
    const { marks } = form.answer;
    const chosen = marks[form.chosen];
    const [part, axis] = (chosen && this.lacking(chosen)) ?? [];
    const onSlice = axis === "long" || chosen?.[part]?.slice === view.slice;
    const ends = marks.flatMap((mark, markIndex) =>
      ["whole", "solid"]
        .filter((part) => mark[part]?.slice === view.slice)
        .flatMap((part) =>
          Object.entries(this.inMillimetres(mark[part])).flatMap(([axis, points]) =>
            (points ?? []).map((tip, end) => ({ markIndex, part, axis, end, away: distance(tip, point) * view.scale })),
          ),
        ),
    );
    const [nearest] = ends.filter((handle) => handle.away <= REACH).sort((a, b) => a.away - b.away);
    // On a small mark every place is near an end, so there the next axis comes first.
    const roomy = axis === "short" && distance(...this.inMillimetres(chosen[part]).long) * view.scale > 4 * REACH;
    const corrects = roomy && nearest?.markIndex === form.chosen && nearest.part === part;
    if (part && onSlice && !corrects && this.#near(chosen, point, 1)) return { markIndex: form.chosen, part, axis };
    return nearest ?? { markIndex: marks.length, part: "whole", axis: "long" };
  }

  // Say if a point on this slice is within some lengths of a mark's long axis from its middle.
  #near({ whole }, point, lengths) {
    const { long } = this.inMillimetres(whole);
    const away = Math.hypot(distance(middle(long), point), (whole.slice - this.view.slice) * this.view.volume.gap);
    return away <= lengths * distance(...long) + REACH / this.view.scale;
  }

  #inside(point) {
    const { volume } = this.view;
    return volume.toPoint(volume.toPixel(point).map((value, axis) => clamp(value, -0.5, volume.size[axis] - 0.5)));
  }
}
