/** The loss curve. */

import type { Round } from "../tilewise.js";
import { count, find, rounded } from "./dom.js";

export class Curve {
  readonly #rounds: Round[] = [];
  #total = 1;
  #isDue = false;

  constructor(private readonly figure: HTMLElement) {}

  start(rounds: number): void {
    this.#rounds.length = 0;
    this.#total = rounds;
  }

  add(round: Round): void {
    this.#rounds.push(round);
    if (!this.#isDue) requestAnimationFrame(() => this.draw());
    this.#isDue = true;
  }

  draw(): void {
    this.#isDue = false;
    const last = this.#rounds.at(-1);
    if (!last) return;
    const step = Math.ceil(this.#rounds.length / 1000);
    const shown = [...this.#rounds.filter((_, place) => place % step === 0), last];
    const losses = shown.map((it) => it.loss);
    const [low, high] = [Math.min(0, ...losses), Math.max(...losses)];
    const point = ({ number, loss }: Round) =>
      `${(number - 1) / Math.max(this.#total - 1, 1)},${(high - loss) / (high - low || 1)}`;
    find("polyline", SVGPolylineElement, this.figure).setAttribute("points", shown.map(point).join(" "));
    const texts = {
      figcaption: `Training ${last.metric}: ${rounded(last.loss)} after round ${count(last.number)}`,
      ".high": rounded(high),
      ".low": rounded(low),
      ".last": count(this.#total),
    };
    for (const [selector, text] of Object.entries(texts)) {
      find(selector, HTMLElement, this.figure).textContent = text;
    }
  }
}
