/** The view that trains a model. */

import { type Round, type RunOptions, type Table, type Trained, train } from "../tilewise.js";
import { Curve } from "./curve.js";
import { boxes, count, download, make, offer } from "./dom.js";
import { type Answer, type Data, View, aboutFormulas } from "./view.js";

const FEATURES = 12;

export class TrainView extends View {
  readonly #target = this.find("[name=target]", HTMLSelectElement);
  readonly #features = this.find(".columns", HTMLElement);
  readonly #curve = new Curve(this.find(".curve", HTMLElement));

  constructor() {
    super("#train");
    this.#target.onchange = () => this.#hideTheTarget();
  }

  protected offer({ columns, target }: Data): void {
    const names = columns.map((it) => it.name);
    this.#target.replaceChildren(...names.map((name) => new Option(name, name)));
    this.#target.selectedIndex = target && names.includes(target) ? names.indexOf(target) : names.length - 1;
    offer(this.#features, names, () => true);
    this.#hideTheTarget();
  }

  #hideTheTarget(): void {
    for (const box of boxes(this.#features)) box.disabled = box.value === this.#target.value;
  }

  protected async run(table: Table, options: RunOptions): Promise<Answer> {
    const settings = {
      target: this.#target.value,
      ignore: boxes(this.#features).flatMap((box) => (box.checked || box.disabled ? [] : [box.value])),
      rounds: this.number("rounds"),
      depth: this.number("depth"),
      learningRate: this.number("rate"),
      guardFormulas: true,
    };
    this.#curve.start(settings.rounds);
    const onRound = (round: Round) => {
      this.root.dataset.state = "live";
      this.#curve.add(round);
    };
    const result = await train(table, settings, { ...options, onRound });
    this.#curve.draw();
    this.#showImportances(result);
    this.find(".model", HTMLButtonElement).onclick = () => download(result.model, "model.json");
    this.find(".predictions", HTMLButtonElement).onclick = () =>
      download(result.predictions, "predictions.csv");
    result.notes.push(...aboutFormulas(result.formulas));
    const facts = { Objective: result.objective, Tiles: count(result.tiles) };
    return { settings, result, facts, bytes: await result.model.arrayBuffer() };
  }

  #showImportances({ importances }: Trained): void {
    const sorted = importances.toSorted((a, b) => b.gain - a.gain);
    const [total, most] = [sorted.reduce((sum, it) => sum + it.gain, 0) || 1, sorted[0]?.gain || 1];
    const row = ({ name, gain }: { name: string; gain: number }) => {
      const bar = make("span", { className: "bar" });
      bar.style.width = `${(100 * gain) / most}%`;
      return make(
        "li",
        {},
        make("span", {}, name),
        bar,
        make("span", {}, `${((100 * gain) / total).toFixed(1)}%`),
      );
    };
    this.find(".importances", HTMLElement).replaceChildren(...sorted.slice(0, FEATURES).map(row));
  }
}
