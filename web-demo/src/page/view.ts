/** What the three views share: a form that starts a job, and the facts about its result. */

import type { Column, DeviceChoice, Result, RunOptions, Table } from "../tilewise.js";
import { count, find, make } from "./dom.js";
import { Status } from "./status.js";

export interface Data {
  table: Table;
  rows: number;
  columns: Column[];
  /** What a sample is meant to predict. Otherwise that is the last column. */
  target?: string;
}

export interface Answer {
  /** With the table, these decide the answer. */
  settings: object;
  /** All of it, to compare with an earlier one. */
  bytes: ArrayBuffer;
  result: Result;
  facts: Record<string, string>;
  /** What the checksum is called, if it is not of all that the view goes on to show. */
  name?: string;
}

export function deviceChoice(): DeviceChoice {
  const device = find("#device", HTMLSelectElement).value as DeviceChoice["device"];
  const mebibytes = Number(find("#memory", HTMLSelectElement).value);
  return { device, memory: mebibytes ? mebibytes * 2 ** 20 : undefined };
}

/** FNV-1a, since a page that is not served securely has no `crypto.subtle`. */
function checksum(bytes: ArrayBuffer): string {
  const hash = new Uint8Array(bytes).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5);
  return (hash >>> 0).toString(16).padStart(8, "0");
}

function size(bytes: number): string {
  return bytes < 2 ** 20 ? `${count(Math.ceil(bytes / 1024))} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

export abstract class View {
  protected readonly root: HTMLElement;
  protected readonly status: Status;
  #data: Data | undefined;
  /** For each device and settings: the first answer's checksum, and its budget. */
  readonly #earlier = new Map<string, [string, string]>();

  constructor(selector: string) {
    this.root = find(selector, HTMLElement);
    this.status = new Status(this.root);
    this.find("form", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      const data = this.#data;
      if (data) void this.status.run((options) => this.#answer(data, { ...options, ...deviceChoice() }));
    };
  }

  /** Fills the form. */
  protected abstract offer(data: Data): void;
  /** Runs the job, and shows its result. */
  protected abstract run(table: Table, options: RunOptions): Promise<Answer>;

  protected find<E extends Element>(selector: string, type: new () => E): E {
    return find(selector, type, this.root);
  }

  protected number(name: string): number {
    return this.find(`[name=${name}]`, HTMLInputElement).valueAsNumber;
  }

  protected forget(): void {
    this.root.dataset.state = "empty";
  }

  take(data: Data | undefined): void {
    const keepsItsForm = data && data.columns === this.#data?.columns;
    this.#data = data;
    this.#earlier.clear();
    this.status.clear();
    this.forget();
    this.find("fieldset", HTMLFieldSetElement).disabled = !data;
    if (!keepsItsForm) this.offer(data ?? { table: { file: new File([], "") }, rows: 0, columns: [] });
  }

  async #answer({ table }: Data, options: RunOptions): Promise<void> {
    this.forget();
    const { settings, bytes, result, facts, name = "Answer" } = await this.run(table, options);
    if (options.signal?.aborted) return;
    const budget = options.memory ? `${options.memory / 2 ** 20} MiB` : "no budget";
    const [key, sum] = [result.device + JSON.stringify(settings), checksum(bytes)];
    const earlier = this.#earlier.get(key);
    if (!earlier) this.#earlier.set(key, [sum, budget]);
    const all = {
      Device: result.device,
      Time: `${result.seconds.toFixed(2)} s`,
      ...facts,
      ...(result.isWebGpu ? { Dispatches: count(result.dispatches) } : {}),
      "Peak memory": size(result.peakBytes) + (options.memory ? ` of ${budget}` : ""),
      [name]: earlier
        ? `${sum}, ${earlier[0] === sum ? "the same as" : "unlike that"} with ${earlier[1]}`
        : sum,
    };
    const fact = ([name, value]: [string, string]) =>
      make("div", {}, make("dt", {}, name), make("dd", {}, value));
    this.find(".facts", HTMLElement).replaceChildren(...Object.entries(all).map(fact));
    this.find(".notes", HTMLElement).replaceChildren(...result.notes.map((note) => make("li", {}, note)));
    this.root.dataset.state = "done";
  }
}

/** A download is likely to be opened in a spreadsheet. */
export function aboutFormulas(cells: number): string[] {
  return cells
    ? [`in the download, ${count(cells)} cell(s) get an apostrophe, so that no spreadsheet runs them`]
    : [];
}
