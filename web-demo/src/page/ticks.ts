/** Writes round values along the axes of a plot. */

import { make } from "./dom.js";

/** A bound on the width of a digit in a tick's label, and the height of one, in CSS pixels. */
const [DIGIT, LINE] = [7.5, 16];

/** At most `most` multiples of 1, 2 or 5 times a power of ten, each with its label. */
function roundValues(low: number, high: number, most: number): [number, string][] {
  const least = (high - low) / Math.max(most, 2);
  const power = Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((it) => it * 10 ** power).find((it) => it >= least);
  const size = Math.max(Math.abs(low), Math.abs(high));
  // Past this zoom, neighbouring values would have the same digits.
  if (!step || size / step > 1e14) return [];
  const isOrdinary = size < 1e12 && power >= -8;
  const format = new Intl.NumberFormat("en", {
    notation: isOrdinary ? "standard" : "scientific",
    maximumSignificantDigits: Math.max(1, Math.floor(Math.log10(size)) - power + 1),
    signDisplay: "negative",
  });
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => {
    const value = (first + index) * step;
    return [value, format.format(value)];
  });
}

/** A label that would reach past an end of the axis is left out. */
export function showAcross(axis: HTMLElement, [low, high]: [number, number], pixels: number): void {
  const widest = Math.max(0, ...roundValues(low, high, pixels / 60).map(([, text]) => text.length));
  const ticks = roundValues(low, high, pixels / Math.max(60, DIGIT * widest + 12));
  const label = ([value, text]: [number, string]) => {
    const [at, half] = [((value - low) / (high - low)) * pixels, (DIGIT * text.length) / 2];
    const element = make("span", {}, text);
    element.style.left = `${at}px`;
    return at >= half && at <= pixels - half ? [element] : [];
  };
  axis.replaceChildren(...ticks.flatMap(label));
}

/** Returns the width that the labels need. */
export function showUpward(axis: HTMLElement, [low, high]: [number, number], pixels: number): number {
  const ticks = roundValues(low, high, pixels / 45);
  const label = ([value, text]: [number, string]) => {
    const at = ((high - value) / (high - low)) * pixels;
    const element = make("span", {}, text);
    element.style.top = `${at}px`;
    return at >= LINE / 2 && at <= pixels - LINE / 2 ? [element] : [];
  };
  axis.replaceChildren(...ticks.flatMap(label));
  return DIGIT * Math.max(0, ...ticks.map(([, text]) => text.length));
}
