/**
 * A scatter with pan and zoom. It writes pixels itself, which takes less than a frame for 200,000 points and needs
 * no second graphics API beside the job's.
 */

import type { Clustered } from "../tilewise.js";
import { find } from "./dom.js";
import { colour } from "./legend.js";
import { showAcross, showUpward } from "./ticks.js";

/** How near the pointer has to be to a dot, in CSS pixels. */
const REACH = 16;
const KEYS: Record<string, [across: number, down: number, zoom: number]> = {
  ArrowLeft: [1, 0, 1],
  ArrowRight: [-1, 0, 1],
  ArrowUp: [0, 1, 1],
  ArrowDown: [0, -1, 1],
  "+": [0, 0, 1.3],
  "=": [0, 0, 1.3],
  "-": [0, 0, 1 / 1.3],
};

/** A row, and where its dot is in CSS pixels. */
export interface Pointed {
  row: number;
  x: number;
  y: number;
}

/** How an axis of the data becomes one of the plot: less `middle`, over `unit`, it has the length `extent`. */
interface Axis {
  middle: number;
  unit: number;
  extent: number;
}

function pixel(label: number): number {
  const [red, green, blue] = colour(label);
  return (0xff << 24) | (blue << 16) | (green << 8) | red;
}

export class Scatter {
  private readonly canvas: HTMLCanvasElement;
  /** Around 0, with the longer side 1, and the second axis running down. */
  #places = new Float64Array();
  #axes: Record<"x" | "y", Axis> = {
    x: { middle: 0, unit: 1, extent: 1 },
    y: { middle: 0, unit: 1, extent: 1 },
  };
  #isToScale = true;
  #hasTwoAxes = true;
  /** The room for the upward axis' labels is set once, since a change would move the plot under the pointer. */
  #needsGutter = true;
  #labels = new Int32Array();
  #colours = new Uint32Array();
  #centre = { x: 0, y: 0 };
  #zoom = 1;
  #image = new ImageData(1, 1);
  #isDue = false;
  readonly #pointers = new Map<number, PointerEvent>();

  /** `onPoint` hears of the row under the pointer, and of there being none. */
  constructor(
    private readonly root: HTMLElement,
    private readonly onPoint: (pointed: Pointed | undefined) => void,
  ) {
    const canvas = (this.canvas = find("canvas", HTMLCanvasElement, root));
    new ResizeObserver(() => this.#redraw()).observe(canvas);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, event);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointermove = (event) =>
      this.#pointers.size ? this.#drag(event) : onPoint(this.#nearest(event));
    // A finger cannot hover, so it taps.
    canvas.onclick = (event) => onPoint(this.#nearest(event));
    canvas.onpointerleave = canvas.onblur = () => onPoint(undefined);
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

  setPlaces({ places, axes, isToScale }: Clustered): void {
    const [x, y] = [0, 1].map((axis) => {
      const values = places.filter((value, at) => at % 2 === axis && !Number.isNaN(value));
      const low = values.reduce((a, b) => Math.min(a, b), Infinity);
      const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
      return values.length ? { middle: low / 2 + high / 2, length: high - low } : { middle: 0, length: 0 };
    }) as [Range, Range];
    const axis = ({ middle, length }: Range): Axis => {
      const unit = (isToScale ? Math.max(x.length, y.length) : length) || 1;
      return { middle, unit, extent: length / unit || 1 };
    };
    const { x: across, y: upward } = (this.#axes = { x: axis(x), y: axis(y) });
    this.#places = places.map((value, at) =>
      at % 2 ? (upward.middle - value) / upward.unit : (value - across.middle) / across.unit,
    );
    [this.#isToScale, this.#hasTwoAxes, this.#needsGutter] = [isToScale, axes[1] !== "", true];
    find(".across-name", HTMLElement, this.root).textContent = axes[0];
    find(".upward-name", HTMLElement, this.root).textContent = axes[1];
    this.fit();
  }

  setLabels(labels: Int32Array<ArrayBuffer>, clusters: number): void {
    this.#labels = labels;
    this.#colours = new Uint32Array(clusters).map((_, label) => pixel(label));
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

  /** CSS pixels for a unit along each axis. */
  get #scale(): { x: number; y: number } {
    const x = (0.94 * this.#zoom * this.canvas.clientWidth) / this.#axes.x.extent;
    const y = (0.94 * this.#zoom * this.canvas.clientHeight) / this.#axes.y.extent;
    return this.#isToScale ? { x: Math.min(x, y), y: Math.min(x, y) } : { x, y };
  }

  #pan(across: number, down: number): void {
    const scale = this.#scale;
    this.#centre = { x: this.#centre.x - across / scale.x, y: this.#centre.y - down / scale.y };
    this.#redraw();
  }

  #nearest({ offsetX, offsetY }: MouseEvent): Pointed | undefined {
    const [places, scale] = [this.#places, this.#scale];
    const left = this.canvas.clientWidth / 2 - this.#centre.x * scale.x;
    const top = this.canvas.clientHeight / 2 - this.#centre.y * scale.y;
    let [nearest, least] = [undefined as Pointed | undefined, REACH ** 2];
    for (let row = 0; row < this.#labels.length; row++) {
      const [x, y] = [left + places[2 * row]! * scale.x, top + places[2 * row + 1]! * scale.y];
      const square = (x - offsetX) ** 2 + (y - offsetY) ** 2;
      if (square < least) [nearest, least] = [{ row, x, y }, square];
    }
    return nearest;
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
    this.onPoint(undefined);
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  #drawAxes(): void {
    const [{ x, y }, scale, { clientWidth, clientHeight }] = [this.#axes, this.#scale, this.canvas];
    const shown = (axis: Axis, centre: number, half: number): [number, number] => [
      axis.middle + (centre - half) * axis.unit,
      axis.middle + (centre + half) * axis.unit,
    ];
    const [across, upward] = [
      find(".across", HTMLElement, this.root),
      find(".upward", HTMLElement, this.root),
    ];
    showAcross(across, shown(x, this.#centre.x, clientWidth / 2 / scale.x), clientWidth);
    const range = shown(y, -this.#centre.y, clientHeight / 2 / scale.y);
    const gutter = showUpward(upward, this.#hasTwoAxes ? range : [0, 0], clientHeight);
    if (this.#needsGutter) upward.style.width = `${gutter}px`;
    this.#needsGutter = false;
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
    const [places, labels, colours, noise] = [this.#places, this.#labels, this.#colours, pixel(-1)];
    const [across, down] = [this.#scale.x * ratio, this.#scale.y * ratio];
    // Dots grow as fewer are in view, so that they cover about as much.
    const size = Math.round(Math.min(Math.max((0.4 * across) / Math.sqrt(labels.length), 1), 5 * ratio));
    const [left, top] = [
      (width - size) / 2 - this.#centre.x * across,
      (height - size) / 2 - this.#centre.y * down,
    ];
    for (let row = 0; row < labels.length; row++) {
      const [x, y] = [left + places[2 * row]! * across, top + places[2 * row + 1]! * down];
      if (!(x >= 0 && y >= 0 && x <= width - size && y <= height - size)) continue;
      const label = labels[row]!;
      const paint = label < 0 ? noise : colours[label]!;
      for (let line = 0, start = (y | 0) * width + (x | 0); line < size; line++, start += width) {
        for (let at = start; at < start + size; at++) {
          // Noise goes underneath.
          if (label >= 0 || pixels[at] === 0) pixels[at] = paint;
        }
      }
    }
    this.canvas.getContext("2d")?.putImageData(this.#image, 0, 0);
    this.#drawAxes();
  }
}

interface Range {
  middle: number;
  length: number;
}
