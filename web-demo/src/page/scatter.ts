/**
 * A scatter with pan and zoom. It writes pixels itself, which takes less than a frame for 200,000 points and needs
 * no second graphics API beside the job's.
 */

const NOISE = 0xff_9a_94_90;
const KEYS: Record<string, [across: number, down: number, zoom: number]> = {
  ArrowLeft: [1, 0, 1],
  ArrowRight: [-1, 0, 1],
  ArrowUp: [0, 1, 1],
  ArrowDown: [0, -1, 1],
  "+": [0, 0, 1.3],
  "=": [0, 0, 1.3],
  "-": [0, 0, 1 / 1.3],
};

/** Hues a golden angle apart, as the bytes of a pixel. */
function colour(label: number): number {
  const [hue, brightness] = [label * 2.399963, 120 + 18 * ((label + 1) % 3)];
  const channel = (phase: number) => Math.round(brightness + 95 * Math.cos(hue + (phase * Math.PI) / 3));
  return (0xff << 24) | (channel(0) << 16) | (channel(2) << 8) | channel(4);
}

export class Scatter {
  /** Around 0, with the longer side 1, and the second axis running down. */
  #places = new Float64Array();
  #extent = { x: 1, y: 1 };
  #labels = new Int32Array();
  #colours = new Uint32Array();
  #centre = { x: 0, y: 0 };
  #zoom = 1;
  #image = new ImageData(1, 1);
  #isDue = false;
  readonly #pointers = new Map<number, PointerEvent>();

  constructor(private readonly canvas: HTMLCanvasElement) {
    new ResizeObserver(() => this.#redraw()).observe(canvas);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, event);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => this.#drag(event);
    canvas.onwheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
      this.zoomBy(Math.exp(-pixels / 400), event);
    };
    canvas.onkeydown = (event) => {
      const key = event.ctrlKey || event.metaKey ? undefined : KEYS[event.key];
      if (event.key === "0") this.fit();
      if (!key) return;
      event.preventDefault();
      this.#pan(40 * key[0], 40 * key[1]);
      this.zoomBy(key[2]);
    };
  }

  setPlaces(places: Float64Array): void {
    const [x, y] = [0, 1].map((axis) => {
      const values = places.filter((value, at) => at % 2 === axis && !Number.isNaN(value));
      const low = values.reduce((a, b) => Math.min(a, b), Infinity);
      const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
      return { middle: (low + high) / 2, length: high - low };
    }) as [Range, Range];
    const side = Math.max(x.length, y.length) || 1;
    this.#places = places.map((value, at) => (at % 2 ? y.middle - value : value - x.middle) / side);
    this.#extent = { x: Math.max(x.length / side, 0.01), y: Math.max(y.length / side, 0.01) };
    this.fit();
  }

  setLabels(labels: Int32Array<ArrayBuffer>, clusters: number): void {
    this.#labels = labels;
    this.#colours = new Uint32Array(clusters).map((_, label) => colour(label));
    this.#redraw();
  }

  fit(): void {
    [this.#centre, this.#zoom] = [{ x: 0, y: 0 }, 1];
    this.#redraw();
  }

  /** What is under `pointer` stays there; by default, the centre does. */
  zoomBy(factor: number, pointer?: { offsetX: number; offsetY: number }): void {
    const x = pointer ? pointer.offsetX - this.canvas.clientWidth / 2 : 0;
    const y = pointer ? pointer.offsetY - this.canvas.clientHeight / 2 : 0;
    this.#pan(-x, -y);
    this.#zoom = Math.min(Math.max(this.#zoom * factor, 0.25), 1e9);
    this.#pan(x, y);
  }

  /** CSS pixels for a unit. */
  get #scale(): number {
    const { clientWidth, clientHeight } = this.canvas;
    return 0.94 * this.#zoom * Math.min(clientWidth / this.#extent.x, clientHeight / this.#extent.y);
  }

  #pan(across: number, down: number): void {
    this.#centre = { x: this.#centre.x - across / this.#scale, y: this.#centre.y - down / this.#scale };
    this.#redraw();
  }

  /** One finger pans. With two, the other stays where it is. */
  #drag(now: PointerEvent): void {
    const before = this.#pointers.get(now.pointerId);
    if (!before) return;
    this.#pointers.set(now.pointerId, now);
    const other = [...this.#pointers.values()].find((it) => it !== now);
    if (!other) return this.#pan(now.clientX - before.clientX, now.clientY - before.clientY);
    const apart = (it: PointerEvent) =>
      Math.hypot(it.clientX - other.clientX, it.clientY - other.clientY) || 1;
    this.zoomBy(apart(now) / apart(before), other);
  }

  #redraw(): void {
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  #draw(): void {
    this.#isDue = false;
    const ratio = Math.min(devicePixelRatio, 2);
    const [width, height] = [
      Math.round(this.canvas.clientWidth * ratio),
      Math.round(this.canvas.clientHeight * ratio),
    ];
    if (!width || !height) return;
    if (width !== this.#image.width || height !== this.#image.height) {
      this.#image = new ImageData((this.canvas.width = width), (this.canvas.height = height));
    }
    const pixels = new Uint32Array(this.#image.data.buffer).fill(0);
    const [places, labels, colours, scale] = [this.#places, this.#labels, this.#colours, this.#scale * ratio];
    // Dots grow as fewer are in view, so that they cover about as much.
    const size = Math.round(Math.min(Math.max((0.4 * scale) / Math.sqrt(labels.length), 1), 5 * ratio));
    const [left, top] = [
      (width - size) / 2 - this.#centre.x * scale,
      (height - size) / 2 - this.#centre.y * scale,
    ];
    for (let row = 0; row < labels.length; row++) {
      const [x, y] = [left + places[2 * row]! * scale, top + places[2 * row + 1]! * scale];
      if (!(x >= 0 && y >= 0 && x <= width - size && y <= height - size)) continue;
      const label = labels[row]!;
      const paint = label < 0 ? NOISE : colours[label]!;
      for (let line = 0, start = (y | 0) * width + (x | 0); line < size; line++, start += width) {
        for (let at = start; at < start + size; at++) {
          // Noise goes underneath.
          if (label >= 0 || pixels[at] === 0) pixels[at] = paint;
        }
      }
    }
    this.canvas.getContext("2d")?.putImageData(this.#image, 0, 0);
  }
}

interface Range {
  middle: number;
  length: number;
}
