/** The view that clusters. */

import {
  type ClusterSettings,
  type Clustering,
  type Labels,
  type RunOptions,
  type Table,
  cluster,
} from "../tilewise.js";
import { Checklist } from "./checklist.js";
import { count, download, listed, showFacts } from "./dom.js";
import { nameOf, showLegend } from "./legend.js";
import { type Pointed, Scatter } from "./scatter.js";
import type { Data, Source } from "./source.js";
import { type Answer, View } from "./view.js";

/** The slider's sizes, which grow in about equal ratios. */
const SIZES = [2, 3, 4, 5, 6, 8].concat(
  [1, 10, 100, 1000, 10_000].flatMap((power) =>
    [10, 12, 15, 20, 25, 30, 40, 50, 60, 80].map((it) => it * power),
  ),
);

/** The size is not among them, since a result follows its slider. */
type Settings = Omit<ClusterSettings, "minClusterSize">;

export class ClusterView extends View<Settings> {
  readonly #columns = new Checklist(this.find(".columns", HTMLElement));
  readonly #slider = this.input("size");
  readonly #tip = this.find(".tip", HTMLElement);
  readonly #scatter = new Scatter(this.find(".scatter", HTMLElement), (it) => this.#point(it));
  #kept: { clustering: Clustering; labels: Int32Array; size: number; isBusy: boolean } | undefined;
  #pointed: Pointed | undefined;

  constructor(source: Source) {
    super("#cluster", source);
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
    this.#columns.offer(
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

  protected settings(): Settings {
    return {
      columns: this.#columns.checked,
      standardize: this.input("standardize").checked,
      minSamples: this.input("samples").valueAsNumber,
    };
  }

  protected title({ columns, standardize }: Settings): string {
    return `Clusters by ${listed(columns)}${standardize ? ", standardised," : ""}`;
  }

  protected async run(table: Table, settings: Settings, options: RunOptions): Promise<Answer> {
    const size = this.#size;
    const result = await cluster(table, { ...settings, minClusterSize: size }, options);
    this.#kept = { clustering: result, labels: result.labels, size, isBusy: false };
    this.#scatter.setPlaces(result);
    this.find(".warning", HTMLElement).textContent = result.warning;
    this.find(".about-map", HTMLElement).hidden = !result.isMap;
    this.#show(result);
    this.#follow();
    const facts = { "Tree weight": result.treeWeight.toLocaleString("en", { maximumSignificantDigits: 9 }) };
    return { result, facts, bytes: result.labels.buffer, part: `at size ${count(size)}` };
  }

  /** Shows the values of the row under the pointer, beside it and inside the plot. */
  #point(pointed: Pointed | undefined): void {
    const [kept, tip] = [this.#kept, this.#tip];
    this.#pointed = pointed;
    if (!pointed || !kept) return void (tip.hidden = true);
    const show = (cells: [string, string][]) => {
      if (this.#pointed !== pointed) return;
      showFacts(tip, [[`Row ${count(pointed.row + 1)}`, nameOf(kept.labels[pointed.row]!)], ...cells]);
      tip.hidden = false;
      const beside = (at: number, size: number, room: number) =>
        `${at + 14 + size <= room ? at + 14 : Math.max(at - 14 - size, 0)}px`;
      const { clientWidth, clientHeight } = tip.parentElement!;
      tip.style.left = beside(pointed.x, tip.offsetWidth, clientWidth);
      tip.style.top = beside(pointed.y, tip.offsetHeight, clientHeight);
    };
    kept.clustering.row(pointed.row).then(show, (error) => this.status.fail(error));
  }

  /** Catches up with the slider, and passes over the sizes that it has left in the meantime. */
  #follow(): void {
    const [kept, size] = [this.#kept, this.#size];
    this.#slider.ariaValueText = this.find("output", HTMLOutputElement).value = count(size);
    if (!kept || kept.isBusy || kept.size === size) return;
    Object.assign(kept, { size, isBusy: true });
    const show = (labels: Labels) => {
      Object.assign(kept, { labels: labels.labels, isBusy: false });
      this.#show(labels);
      this.#follow();
    };
    kept.clustering.recut(size).then(show, (error) => this.status.fail(error));
  }

  #show({ labels, clusters }: Labels): void {
    this.#scatter.setLabels(labels, clusters);
    showLegend(this.find(".legend", HTMLElement), labels, clusters);
    const [noise, leftOut] = [labels.filter((it) => it === -1).length, labels.filter((it) => it < -1).length];
    this.find(".found", HTMLElement).textContent =
      `${count(clusters)} cluster(s) of at least ${count(this.#kept?.size ?? 0)} rows, and ${count(noise)} rows of noise` +
      (leftOut ? `; ${count(leftOut)} with a missing or infinite value are left out` : "");
  }
}
