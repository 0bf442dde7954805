/** The view that clusters. */

import { type Clustering, type Labels, type RunOptions, type Table, cluster } from "../tilewise.js";
import { checked, count, download, offer } from "./dom.js";
import { Scatter } from "./scatter.js";
import { type Answer, type Data, View } from "./view.js";

/** The slider's sizes, which grow in about equal ratios. */
const SIZES = [2, 3, 4, 5, 6, 8].concat(
  [1, 10, 100, 1000, 10_000].flatMap((power) =>
    [10, 12, 15, 20, 25, 30, 40, 50, 60, 80].map((it) => it * power),
  ),
);

export class ClusterView extends View {
  readonly #columns = this.find(".columns", HTMLElement);
  readonly #slider = this.find("[name=size]", HTMLInputElement);
  readonly #scatter = new Scatter(this.find("canvas", HTMLCanvasElement));
  #kept: { clustering: Clustering; size: number; isBusy: boolean } | undefined;

  constructor() {
    super("#cluster");
    this.#slider.oninput = () => this.#follow();
    this.find(".closer", HTMLButtonElement).onclick = () => this.#scatter.zoomBy(1.5);
    this.find(".further", HTMLButtonElement).onclick = () => this.#scatter.zoomBy(1 / 1.5);
    this.find(".fit", HTMLButtonElement).onclick = () => this.#scatter.fit();
    this.find(".labels", HTMLButtonElement).onclick = () =>
      this.#kept?.clustering.csv().then(
        (it) => download(it, "clusters.csv"),
        (error) => this.status.fail(error),
      );
  }

  get #size(): number {
    return SIZES[this.#slider.valueAsNumber] ?? 2;
  }

  protected offer({ columns, rows }: Data): void {
    offer(
      this.#columns,
      columns.flatMap((it) => (it.kind === "number" ? [it.name] : [])),
      (place) => place < 2,
    );
    const upTo = (size: number) => String(SIZES.findLastIndex((it) => it <= size));
    this.#slider.max = upTo(Math.max(rows / 4, 20));
    this.#slider.value = upTo(Math.max(rows / 200, 15));
    this.#follow();
  }

  protected override forget(): void {
    super.forget();
    this.#kept?.clustering.close();
    this.#kept = undefined;
  }

  protected async run(table: Table, options: RunOptions): Promise<Answer> {
    const settings = {
      columns: checked(this.#columns),
      minClusterSize: this.#size,
      minSamples: this.number("samples"),
    };
    if (!settings.columns.length) throw new Error("tick at least one column of numbers for the coordinates");
    const result = await cluster(table, settings, options);
    this.#kept = { clustering: result, size: settings.minClusterSize, isBusy: false };
    this.#scatter.setPlaces(result.places);
    const [across, upward = "nothing", ...more] = settings.columns;
    this.find(".axes", HTMLElement).textContent = more.length
      ? "The axes are the first two principal components."
      : `Across is ${across}, and upward ${upward}.`;
    this.#show(result);
    this.#follow();
    const facts = { "Tree weight": result.treeWeight.toLocaleString("en", { maximumSignificantDigits: 9 }) };
    return {
      settings,
      result,
      facts,
      bytes: result.labels.buffer,
      name: `Answer at size ${count(settings.minClusterSize)}`,
    };
  }

  /** Catches up with the slider, and passes over the sizes that it has left in the meantime. */
  #follow(): void {
    const [kept, size] = [this.#kept, this.#size];
    this.#slider.ariaValueText = this.find("output", HTMLOutputElement).value = count(size);
    if (!kept || kept.isBusy || kept.size === size) return;
    Object.assign(kept, { size, isBusy: true });
    const show = (labels: Labels) => {
      kept.isBusy = false;
      this.#show(labels);
      this.#follow();
    };
    kept.clustering.recut(size).then(show, (error) => this.status.fail(error));
  }

  #show({ labels, clusters }: Labels): void {
    this.#scatter.setLabels(labels, clusters);
    const [noise, leftOut] = [labels.filter((it) => it === -1).length, labels.filter((it) => it < -1).length];
    this.find(".found", HTMLElement).textContent =
      `${count(clusters)} cluster(s) of at least ${count(this.#kept?.size ?? 0)} rows, and ${count(noise)} rows of noise` +
      (leftOut ? `; ${count(leftOut)} with a missing or infinite value are left out` : "");
  }
}
