/** What the three views share: a form that starts a job, and the facts about its result. */

import type { Result, RunOptions, Table } from "../tilewise.js";
import { deviceChoice } from "./device.js";
import { count, find, showFacts, showNotes } from "./dom.js";
import type { Data, Source } from "./source.js";
import { Status } from "./status.js";

export interface Answer {
  /** All of it, to compare with an earlier one. */
  bytes: ArrayBuffer;
  result: Result;
  facts: Record<string, string>;
  /** What the checksum is of, if that is not all that the view goes on to show. */
  part?: string;
}

/** FNV-1a, since a page that is not served securely has no `crypto.subtle`. */
function checksum(bytes: ArrayBuffer): string {
  const hash = new Uint8Array(bytes).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5);
  return (hash >>> 0).toString(16).padStart(8, "0");
}

function size(bytes: number): string {
  return bytes < 2 ** 20 ? `${count(Math.ceil(bytes / 1024))} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

export abstract class View<Settings> {
  protected readonly root: HTMLElement;
  protected readonly status: Status;
  /** The columns that the form was filled for, as JSON. */
  #offered: string | undefined;
  /** The question that the shown result answers. */
  #asked: string | undefined;
  /** For each device and question: the first answer's checksum, and its budget. */
  readonly #earlier = new Map<string, [string, string]>();

  constructor(
    selector: string,
    protected readonly source: Source,
  ) {
    this.root = find(selector, HTMLElement);
    this.status = new Status(this.root);
    source.onRead((isNewFile) => this.#take(isNewFile));
    const form = this.find("form", HTMLFormElement);
    form.oninput = form.onchange = () => this.markIfOld();
    form.onsubmit = (event) => {
      event.preventDefault();
      this.forget();
      void this.status.run((options) => this.#answer({ ...options, ...deviceChoice() }));
      this.find(".result", HTMLElement).scrollIntoView({ block: "nearest" });
    };
  }

  /** Fills the form. */
  protected abstract offer(data: Pick<Data, "columns" | "rows" | "target">): void;
  /** What the form says. */
  protected abstract settings(): Settings;
  /** The heading of a result. */
  protected abstract title(settings: Settings): string;
  /** Runs the job, and shows its result. */
  protected abstract run(table: Table, settings: Settings, options: RunOptions): Promise<Answer>;

  protected find<E extends Element>(selector: string, type: new () => E): E {
    return find(selector, type, this.root);
  }

  protected input(name: string): HTMLInputElement {
    return this.find(`[name=${name}]`, HTMLInputElement);
  }

  protected select(name: string): HTMLSelectElement {
    return this.find(`[name=${name}]`, HTMLSelectElement);
  }

  protected forget(): void {
    this.root.dataset.state = "empty";
    this.#asked = undefined;
    this.markIfOld();
  }

  protected markIfOld(): void {
    const isOld = this.#asked !== undefined && this.#asked !== this.#question();
    this.root.classList.toggle("is-old", isOld);
    this.find(".old", HTMLElement).textContent = isOld
      ? "This result is old: the form has changed since it was made."
      : "";
  }

  /** With the file, this decides the answer. */
  #question(): string {
    return JSON.stringify([this.source.data?.table.reading, this.settings()]);
  }

  /** The form keeps its settings through other readings of one file, unless the columns change. */
  #take(isNewFile: boolean): void {
    const { data } = this.source;
    const columns = JSON.stringify(data?.columns) as string | undefined;
    this.find("fieldset", HTMLFieldSetElement).disabled = !data;
    if (isNewFile || (data && columns !== this.#offered)) {
      this.#offered = columns;
      this.#earlier.clear();
      this.status.clear();
      this.forget();
      this.offer(data ?? { rows: 0, columns: [] });
    }
    this.markIfOld();
  }

  async #answer(options: RunOptions): Promise<void> {
    await this.source.settled();
    const [{ data }, settings, question] = [this.source, this.settings(), this.#question()];
    if (!data || options.signal?.aborted) return;
    this.#asked = question;
    this.find("h3", HTMLElement).textContent = `${this.title(settings)} in ${data.table.file.name}`;
    const { bytes, result, facts, part = "" } = await this.run(data.table, settings, options);
    if (options.signal?.aborted) return;
    const budget = options.memory ? `${options.memory / 2 ** 20} MiB` : "no budget";
    const [key, sum] = [result.device + question + part, checksum(bytes)];
    const earlier = this.#earlier.get(key);
    if (!earlier) this.#earlier.set(key, [sum, budget]);
    const all = {
      Device: result.device,
      Time: `${result.seconds.toFixed(2)} s`,
      ...facts,
      ...(result.isWebGpu ? { Dispatches: count(result.dispatches) } : {}),
      "Peak memory": size(result.peakBytes) + (options.memory ? ` of ${budget}` : ""),
      [`Checksum ${part}`.trim()]: earlier
        ? `${sum}, ${earlier[0] === sum ? "the same as" : "unlike that"} with ${earlier[1]}`
        : sum,
    };
    showFacts(this.find(".facts", HTMLElement), Object.entries(all));
    showNotes(this.find(".notes", HTMLElement), result.notes);
    this.root.dataset.state = "done";
  }
}
