// Shows a CT scan as seen from the feet, with the patient's front at the top, however it is stored.
//
//   const view = new ScanView(scan)   `scan` is from visits/volumes.py; put `view.node` on the page
//   view.overlay(shapes)              {line: [voxel, voxel]} or {centre: voxel, radius: mm}, each
//                                     with a `colour`, and perhaps a `label` and `dashed`
//   view.centreOn(voxel, mm)          go to its slice; with `mm`, zoom so that as many are in sight
//   view.keys                         what each key does, for `drawScreen`
//
// A `tool` is one more use of the left button: {name, key, start(point, pointerType), cursor(point)}.
// `start` may return a drag: {move(point), end(), cancel()}. A finger uses the tool only once it is
// chosen: until then one finger scrolls. Two always zoom and pan.
const WINDOWS = [
  { name: "Lung", key: "l", width: 1500, level: -600 },
  { name: "Soft tissue", key: "s", width: 400, level: 40 },
  { name: "Bone", key: "b", width: 1800, level: 400 },
];
const SLAB_MM = 10;
const SWIPE = 12; // pixels of a drag to a slice
const ZOOMS = [0.5, 40];
const WHEEL = { step: 30, pause: 150 }; // pixels of a trackpad to a slice, and ms between gestures

class ScanView {
  constructor(scan, tool) {
    this.volume = Volume.of(scan);
    this.volume.onprogress = () => this.draw();
    this.count = scan.size[2];
    Object.assign(this, { scan, slice: this.count - 1, seen: new Set(), overlays: [], mip: false, bare: false });
    Object.assign(this, { fingers: new Map(), touching: matchMedia("(pointer: coarse)").matches });
    this.drags = {
      scroll: { name: "Scroll", key: "c", cursor: () => "ns-resize", start: () => this.#scrolling() },
      window: { name: "Window", key: "w", cursor: () => "ns-resize", start: () => this.#windowing() },
      pan: { name: "Pan", key: "p", cursor: () => "grab", start: (point) => ({ move: () => this.#hold(point, this.pointer) }) },
      zoom: { name: "Zoom", key: "z", cursor: () => "zoom-in", start: () => this.#zooming() },
    };
    this.tools = { mouse: tool ?? this.drags.pan, finger: this.drags.scroll };
    const choice = (field) => (option) => ({ ...option, act: () => (this[field] = option), on: () => this[field] === option });
    const toggle = (name, key, field) => ({ name, key, act: () => (this[field] = !this[field]), on: () => this[field] });
    const groups = [
      [tool, ...Object.values(this.drags)].filter(Boolean).map(choice("tool")),
      WINDOWS.map(choice("window")),
      [toggle("MIP", "i", "mip"), toggle("Hide marks", "h", "bare"), { name: "Reset", key: "r", act: () => this.#reset() }],
    ];
    const scroll = (by) => () => this.goTo(this.slice + by);
    this.keys = { arrowup: scroll(1), arrowdown: scroll(-1), pageup: scroll(10), pagedown: scroll(-10), home: scroll(Infinity), end: scroll(-Infinity) };
    this.controls = groups.flat();
    for (const control of this.controls) {
      const onclick = (this.keys[control.key] = () => (control.act(), this.draw()));
      control.button = keyed(control.name, control.key.toUpperCase(), { onclick });
    }
    this.#build(groups);
    this.#reset();
    new ResizeObserver(() => this.draw()).observe(this.stage);
  }

  get tool() {
    return this.touching ? this.tools.finger : this.tools.mouse;
  }

  // A tool that was chosen with a mouse or a key is no reason for a later swipe to draw.
  set tool(tool) {
    this.tools[this.touching ? "finger" : "mouse"] = tool;
  }

  // Let a finger scroll again.
  restFinger() {
    this.tools.finger = this.drags.scroll;
    this.draw();
  }

  overlay(shapes) {
    this.overlays = shapes;
    this.draw();
  }

  centreOn(voxel, mm) {
    Object.assign(this, { centre: this.volume.toPoint(voxel), mip: false });
    if (mm) this.zoom = clamp(Math.min(...this.#extent()) / mm, ...ZOOMS);
    this.goTo(voxel[2]);
  }

  goTo(slice) {
    if (!this.drag) this.slice = clamp(Math.round(slice), 0, this.count - 1);
    this.draw();
  }

  // Zoom about a place on the stage: by default the pointer, or else the middle.
  zoomBy(factor, place = this.pointer ?? [this.width / 2, this.height / 2]) {
    const point = this.toPoint(place);
    this.zoom = clamp(this.zoom * factor, ...ZOOMS);
    this.#hold(point, place);
  }

  panBy(share) {
    this.#hold(this.centre, [this.width * (0.5 - share / 2), this.height / 2]);
  }

  cancelDrag() {
    this.drag?.cancel?.();
    this.drag = null;
  }

  get width() {
    return this.stage.clientWidth;
  }

  get height() {
    return this.stage.clientHeight;
  }

  // CSS pixels to a millimetre.
  get scale() {
    const [across, down] = this.#extent();
    return this.zoom * Math.min(this.width / across, this.height / down);
  }

  // The first and last slice that are shown.
  get slab() {
    const reach = this.mip ? Math.max(1, Math.round((SLAB_MM / this.scan.gap - 1) / 2)) : 0;
    return [Math.max(this.slice - reach, 0), Math.min(this.slice + reach, this.count - 1)];
  }

  slicesFrom(slice) {
    return Math.abs(slice - clamp(slice, ...this.slab));
  }

  toScreen([x, y]) {
    return [this.width / 2 + (x - this.centre[0]) * this.scale, this.height / 2 + (y - this.centre[1]) * this.scale];
  }

  toPoint([x, y]) {
    return [this.centre[0] + (x - this.width / 2) / this.scale, this.centre[1] + (y - this.height / 2) / this.scale];
  }

  draw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.width && this.height) this.#paint();
    });
  }

  #build(groups) {
    this.canvases = ["image", "overlay"].map((name) => el("canvas", { class: name }));
    this.corners = ["place", "display", "value"].map((name) => el("div", { class: name }));
    this.progress = el("progress", { "aria-label": "Loading the scan" });
    this.waiting = el("div", { class: "waiting" }, "Loading the scan", this.progress);
    this.track = el("canvas", { width: 3, height: this.count });
    const slide = () => this.goTo(this.count - this.slider.value);
    this.slider = el("input", { type: "range", min: 1, max: this.count, "aria-label": "Slice", oninput: slide });
    this.stage = el(
      "div",
      {
        class: "stage",
        tabindex: -1,
        onpointerdown: (event) => this.#press(event),
        onpointermove: (event) => this.#move(event),
        onpointerup: (event) => this.#release(event),
        onpointercancel: (event) => (this.fingers.delete(event.pointerId), this.cancelDrag()),
        onpointerleave: () => ((this.pointer = null), this.draw()),
        onmousedown: (event) => event.button === 1 && event.preventDefault(),
        oncontextmenu: (event) => event.preventDefault(),
      },
      this.canvases,
      this.corners,
      [..."RLAP"].map((side) => el("b", { class: `side ${side}` }, side)),
      this.waiting,
    );
    const tools = groups.map((group) => el("div", {}, group.map((tool) => tool.button)));
    this.node = el(
      "div",
      { class: "scan", onwheel: (event) => this.#wheel(event) },
      el("div", { class: "tools", role: "toolbar", "aria-label": "Display", onmousedown: keepFocus }, tools),
      this.stage,
      el("div", { class: "slider" }, this.track, this.slider),
    );
    const noteKind = (event) => (this.touching = event.pointerType === "touch");
    for (const name of ["pointerdown", "pointermove"]) this.node.addEventListener(name, noteKind, { capture: true });
  }

  #reset() {
    const middle = this.scan.size.map((count) => (count - 1) / 2);
    Object.assign(this, { zoom: 1, centre: this.volume.toPoint(middle), window: WINDOWS[0], mip: false, bare: false });
  }

  // The image's width and height on the screen, in millimetres.
  #extent() {
    const { size, steps } = this.scan;
    return [0, 1].map((axis) => size[0] * Math.abs(steps[0][axis]) + size[1] * Math.abs(steps[1][axis]));
  }

  // Pan so that a point of the scan is at a place on the stage.
  #hold(point, place) {
    const there = this.toPoint(place);
    this.centre = this.centre.map((value, axis) => value + point[axis] - there[axis]);
    this.draw();
  }

  #point(event) {
    const { left, top } = this.stage.getBoundingClientRect();
    this.pointer = [event.clientX - left, event.clientY - top];
    this.draw();
  }

  #press(event) {
    if (!this.volume.values) return;
    this.stage.setPointerCapture(event.pointerId);
    if (event.pointerType === "touch") this.fingers.set(event.pointerId, [event.clientX, event.clientY]);
    if (this.fingers.size > 1) {
      this.cancelDrag();
      this.drag = this.#pinching();
    }
    if (this.drag) return;
    this.#point(event);
    this.dragging = event.pointerId;
    const { pan, window, zoom } = this.drags;
    const tool = [event.shiftKey ? pan : event.ctrlKey ? zoom : this.tool, pan, window][event.button];
    this.drag = tool?.start(this.toPoint(this.pointer), event.pointerType);
  }

  // A drag follows the pointer that began it, and not a palm that rests beside a pen.
  #move(event) {
    if (this.fingers.has(event.pointerId)) this.fingers.set(event.pointerId, [event.clientX, event.clientY]);
    if (this.drag && this.fingers.size < 2 && event.pointerId !== this.dragging) return;
    this.#point(event);
    this.drag?.move(this.toPoint(this.pointer));
  }

  #release(event) {
    const pinched = this.fingers.size > 1;
    this.fingers.delete(event.pointerId);
    if (!pinched && event.pointerId !== this.dragging) return;
    const drag = this.drag;
    this.drag = null;
    drag?.end?.();
  }

  // Dragging down goes towards the feet.
  #scrolling() {
    const [y, slice] = [this.pointer[1], this.slice];
    return { move: () => (this.slice = clamp(slice - Math.trunc((this.pointer[1] - y) / SWIPE), 0, this.count - 1)) };
  }

  // The point of the scan that is between two fingers stays between them.
  #pinching() {
    const grip = () => {
      const [[a, b], { left, top }] = [this.fingers.values(), this.stage.getBoundingClientRect()];
      return { place: [(a[0] + b[0]) / 2 - left, (a[1] + b[1]) / 2 - top], apart: Math.hypot(a[0] - b[0], a[1] - b[1]) || 1 };
    };
    const [first, zoom] = [grip(), this.zoom];
    const point = this.toPoint(first.place);
    return {
      move: () => {
        const { place, apart } = grip();
        this.zoom = clamp((zoom * apart) / first.apart, ...ZOOMS);
        this.#hold(point, place);
      },
    };
  }

  // Right widens the window, and down darkens the image. A narrow window moves more finely.
  #windowing() {
    const [[x, y], { width, level }] = [this.pointer, this.window];
    const rate = Math.max(width, 100) / 400;
    const moved = (from, by, low) => Math.round(clamp(from + by * rate, low, 8000));
    return { move: () => (this.window = { width: moved(width, this.pointer[0] - x, 2), level: moved(level, this.pointer[1] - y, -2000) }) };
  }

  #zooming() {
    const [place, zoom] = [this.pointer, this.zoom];
    return { move: () => this.zoomBy((zoom * Math.exp((place[1] - this.pointer[1]) / 150)) / this.zoom, place) };
  }

  // One event moves one slice at most, so that a fast wheel skips none. A pinch comes with Ctrl.
  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL.step : 1);
    if (event.ctrlKey || event.metaKey) return this.zoomBy(Math.exp(-clamp(pixels, -25, 25) / 100));
    if (!pixels) return;
    const goingOn = event.timeStamp - this.wheeled?.time < WHEEL.pause;
    const way = goingOn ? this.wheeled.way + pixels : Math.sign(pixels) * WHEEL.step;
    const steps = Math.abs(way) >= WHEEL.step;
    this.wheeled = { time: event.timeStamp, way: steps ? 0 : way };
    if (steps) this.goTo(this.slice - Math.sign(way));
  }

  #paint() {
    const { volume, slab, width, height } = this;
    for (const { button, on } of this.controls) if (on) button.setAttribute("aria-pressed", on());
    this.slider.value = this.count - this.slice;
    this.progress.value = volume.share;
    this.waiting.hidden = Boolean(volume.values);
    if (volume.fault) this.waiting.replaceChildren(el("span", { role: "alert" }, volume.fault));
    if (!volume.values) return;
    const [image, overlay] = this.canvases.map((canvas) => {
      const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
      if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
      const pen = canvas.getContext("2d");
      pen.setTransform(size.width / width, 0, 0, size.height / height, 0, 0);
      pen.clearRect(0, 0, width, height);
      return pen;
    });
    image.transform(...volume.steps.flat().map((step) => step * this.scale), ...this.toScreen([0, 0]));
    // Shrunk without averaging, a large matrix would lose whole rows of pixels.
    const shrunk = volume.steps.some((step) => Math.hypot(...step) * this.scale * devicePixelRatio < 0.75);
    image.imageSmoothingQuality = shrunk ? "high" : "low";
    image.drawImage(volume.render(slab, this.window), -0.5, -0.5);
    for (let slice = slab[0]; slice <= slab[1]; slice++) this.seen.add(slice);
    drawOverlays(overlay, this.bare ? [] : this.overlays, this);
    drawTrack(this.track, this.seen, this.overlays);
    this.#caption();
  }

  #caption() {
    const { scan, slab, volume, window } = this;
    const point = this.pointer && this.toPoint(this.pointer);
    const under = point && volume.peak(volume.toPixel(point), slab);
    const lines = [
      [`Slice ${this.count - this.slice} of ${this.count}`, `z ${scan.heights[this.slice].toFixed(1)} mm`],
      [
        `W ${window.width} L ${window.level}`,
        `Zoom ${this.zoom.toFixed(1)}×`,
        this.mip && `MIP ${((slab[1] - slab[0] + 1) * scan.gap).toFixed(1)} mm`,
        this.bare && "Marks hidden",
      ],
      [under && `${under.value} HU`],
    ];
    this.corners.forEach((corner, index) => (corner.textContent = lines[index].filter(Boolean).join("\n")));
    if (point) this.stage.style.cursor = this.tool.cursor(point);
  }
}
