// A scan's Hounsfield values in memory, and where they lie.
// A voxel is [column, row, slice], with centres at whole numbers and slice 0 at the feet.
// A point is [x, y] in millimetres from the first pixel, towards the patient's left and back.
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Volume {
  static #last;

  // A page that is drawn again for the same scan does not fetch it again.
  static of(scan) {
    if (Volume.#last?.url !== scan.url || Volume.#last.fault) {
      Volume.#last?.loading.abort();
      Volume.#last = new Volume(scan);
    }
    return Volume.#last;
  }

  constructor({ url, size, steps, gap }) {
    Object.assign(this, { url, size, steps, gap, share: 0, loading: new AbortController() });
    this.picture = el("canvas", { width: size[0], height: size[1] });
    this.#load()
      .catch((error) => (this.fault = error.status ? error.message : "The scan did not arrive. Reload the page."))
      .then(() => this.onprogress?.());
  }

  async #load() {
    const response = await fetch(this.url, { signal: this.loading.signal });
    if (response.status === 401) location.reload();
    if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
    const bytes = new Uint8Array(2 * this.size[0] * this.size[1] * this.size[2]);
    const reader = response.body.getReader();
    for (let had = 0, part; !(part = await reader.read()).done; ) {
      bytes.set(part.value, had);
      this.share = (had += part.value.length) / bytes.length;
      this.onprogress?.();
    }
    if (this.share < 1) throw new Error("cut short");
    this.values = new Int16Array(bytes.buffer);
  }

  toPoint([column, row]) {
    const [across, down] = this.steps;
    return [column * across[0] + row * down[0], column * across[1] + row * down[1]];
  }

  toPixel([x, y]) {
    const [[a, b], [c, d]] = this.steps;
    return [(x * d - y * c) / (a * d - b * c), (y * a - x * b) / (a * d - b * c)];
  }

  #plane(slice) {
    const area = this.size[0] * this.size[1];
    return this.values.subarray(slice * area, (slice + 1) * area);
  }

  // Return the highest `value` at a pixel from one slice to another, and its `slice`. Null outside.
  peak(pixel, [first, last]) {
    const [column, row] = pixel.map(Math.round);
    if (!this.values || column < 0 || row < 0 || column >= this.size[0] || row >= this.size[1]) return null;
    const values = Array.from({ length: last - first + 1 }, (_, n) => this.#plane(first + n)[row * this.size[0] + column]);
    const value = Math.max(...values);
    return { value, slice: first + values.indexOf(value) };
  }

  // Return a canvas with the highest values from one slice to another, in grey.
  render([first, last], { width, level }) {
    const wanted = [first, last, width, level].join();
    if (wanted === this.rendered) return this.picture;
    this.rendered = wanted;
    const plane = this.#plane(first).slice();
    for (let slice = first + 1; slice <= last; slice++) {
      const other = this.#plane(slice);
      for (let index = 0; index < plane.length; index++) plane[index] = Math.max(plane[index], other[index]);
    }
    const image = (this.image ??= new ImageData(this.size[0], this.size[1]));
    const [pixels, greys] = [new Uint32Array(image.data.buffer), this.#greys(width, level)];
    for (let index = 0; index < plane.length; index++) pixels[index] = greys[plane[index] + 32768];
    this.picture.getContext("2d").putImageData(image, 0, 0);
    return this.picture;
  }

  // DICOM's linear window (PS3.3 C.11.2.1.2), for every value of 16 bits.
  #greys(width, level) {
    if (this.window === `${width},${level}`) return this.table;
    this.window = `${width},${level}`;
    const grey = (value) => Math.round(255 * clamp((value - level + 0.5) / (width - 1) + 0.5, 0, 1));
    return (this.table = new Uint32Array(65536).map((_, n) => 0xff000000 | (0x010101 * grey(n - 32768))));
  }
}
