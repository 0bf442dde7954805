/** The loss curves of the training rows and the held-out rows. */

import type { Round } from "../tilewise.js";
import { count, find, rounded } from "./dom.js";

const SERIES = [
  { selector: ".training", name: "Training rows", of: (it: Round) => it.loss },
  { selector: ".held-out", name: "Held-out rows", of: (it: Round) => it.heldOutLoss },
];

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
    const shown = [...this.#rounds.filter((_, index) => index % step === 0), last];
    const losses = shown.flatMap((it) => [it.loss, it.heldOutLoss ?? it.loss]);
    const [low, high] = [Math.min(0, ...losses), Math.max(...losses)];
    const say = (selector: string, text: string) =>
      (find(selector, HTMLElement, this.figure).textContent = text);
    for (const { selector, name, of } of SERIES) {
      const point = (round: Round) =>
        `${(round.number - 1) / Math.max(this.#total - 1, 1)},${(high - of(round)!) / (high - low || 1)}`;
      const [line, loss] = [find(`polyline${selector}`, SVGPolylineElement, this.figure), of(last)];
      line.setAttribute("points", loss === null ? "" : shown.map(point).join(" "));
      say(`.legend ${selector}`, loss === null ? "" : `${name}: ${rounded(loss)}`);
    }
    say("figcaption", `Loss (${last.metric}) after round ${count(last.number)}`);
    say(".high", rounded(high));
    say(".low", rounded(low));
    say(".last", count(this.#total));
  }
}
