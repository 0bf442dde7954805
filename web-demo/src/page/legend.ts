/** The colours of clusters, and the list of their sizes. */

import { count, make } from "./dom.js";

const LISTED = 24;

/** Red, green and blue. Hues are a golden angle apart, and noise is grey. */
export function colour(label: number): [number, number, number] {
  if (label < 0) return [144, 148, 154];
  const [hue, brightness] = [label * 2.399963, 120 + 18 * ((label + 1) % 3)];
  const channel = (phase: number) => Math.round(brightness + 95 * Math.cos(hue + (phase * Math.PI) / 3));
  return [channel(4), channel(2), channel(0)];
}

export function nameOf(label: number): string {
  return label < 0 ? "Noise" : `Cluster ${label}`;
}

/** Lists the largest clusters, then the others together, and then the noise. */
export function showLegend(list: HTMLElement, labels: Int32Array, clusters: number): void {
  // Noise comes first.
  const sizes = new Uint32Array(clusters + 1);
  for (const label of labels) if (label >= -1) sizes[label + 1]!++;
  const size = (label: number) => sizes[label + 1]!;
  const entry = (label: number) => {
    const swatch = make("span", { className: "swatch" });
    swatch.style.background = `rgb(${colour(label).join(" ")})`;
    return make("li", {}, swatch, `${nameOf(label)}: ${count(size(label))}`);
  };
  const largest = Array.from({ length: clusters }, (_, label) => label).sort((a, b) => size(b) - size(a));
  const others = largest.splice(LISTED);
  const rest = `${count(others.length)} smaller: ${count(others.reduce((sum, it) => sum + size(it), 0))}`;
  list.replaceChildren(...largest.map(entry), ...(others.length ? [make("li", {}, rest)] : []), entry(-1));
}
