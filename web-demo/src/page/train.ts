/** The view that trains a model. */

import {
  type Round,
  type RunOptions,
  type Table,
  type TrainSettings,
  type Trained,
  train,
} from "../tilewise.js";
import { Checklist } from "./checklist.js";
import { Curve } from "./curve.js";
import { aboutFormulas, count, download, make, showFacts } from "./dom.js";
import { SecondFile } from "./second-file.js";
import type { Data, Source } from "./source.js";
import { type Answer, View } from "./view.js";

const FEATURES = 12;

type Settings = TrainSettings & { rounds: number };

export class TrainView extends View<Settings> {
  readonly #target = this.select("target");
  readonly #features = new Checklist(this.find(".columns", HTMLElement));
  readonly #curve = new Curve(this.find(".curve", HTMLElement));
  readonly #secondFile = new SecondFile(this.find(".second-file", HTMLElement));

  constructor(source: Source) {
    super("#train", source);
    this.#target.onchange = () => this.#features.disableOnly(this.#target.value);
  }

  protected offer({ columns, target }: Data): void {
    const names = columns.map((it) => it.name);
    this.#target.replaceChildren(...names.map((name) => new Option(name, name)));
    this.#target.selectedIndex = target && names.includes(target) ? names.indexOf(target) : names.length - 1;
    this.select("predict").value = "";
    this.#features.offer(names, () => true);
    this.#features.disableOnly(this.#target.value);
  }

  protected settings(): Settings {
    return {
      target: this.#target.value,
      predict: (this.select("predict").value || undefined) as Settings["predict"],
      skipMissingTargets: this.input("skip").checked,
      ignore: this.#features.unchecked,
      holdOut: Number(this.select("holdOut").value),
      rounds: this.input("rounds").valueAsNumber,
      depth: this.input("depth").valueAsNumber,
      learningRate: this.input("rate").valueAsNumber,
    };
  }

  protected title({ target }: Settings): string {
    return `Predicting “${target}”`;
  }

  protected override forget(): void {
    super.forget();
    this.#secondFile.take(undefined);
  }

  protected async run(table: Table, settings: Settings, options: RunOptions): Promise<Answer> {
    this.#curve.start(settings.rounds);
    const onRound = (round: Round) => {
      this.root.dataset.state = "live";
      this.#curve.add(round);
    };
    const result = await train(table, settings, { ...options, onRound });
    this.#curve.draw();
    showFacts(this.find(".score", HTMLElement), result.score?.figures ?? []);
    this.#showImportances(result);
    this.#secondFile.take({ trained: result, reading: table.reading });
    this.find(".model", HTMLButtonElement).onclick = () => download(result.model, "model.json");
    this.find(".predictions", HTMLButtonElement).onclick = () =>
      download(result.predictions, "predictions.csv");
    result.notes.push(...aboutFormulas(result.formulas));
    const facts = {
      Predicts: result.classes.length ? `One of ${count(result.classes.length)} classes` : "A number",
      Objective: result.objective,
      "Training rows": count(result.trainingRows),
      Tiles: count(result.tiles),
    };
    return { result, facts, bytes: await result.model.arrayBuffer() };
  }

  #showImportances({ importances }: Trained): void {
    const [total, most] = [importances.reduce((sum, it) => sum + it.gain, 0) || 1, importances[0]?.gain || 1];
    const row = ({ name, gain }: { name: string; gain: number }) => {
      const bar = make("span", { className: "bar" });
      bar.style.width = `${(100 * gain) / most}%`;
      const share = `${((100 * gain) / total).toFixed(1)}%`;
      return make("li", {}, make("span", {}, name), bar, make("span", {}, share));
    };
    this.find(".importances", HTMLElement).replaceChildren(...importances.slice(0, FEATURES).map(row));
  }
}
