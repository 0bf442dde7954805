/** Takes a file from the visitor, and reads it as they say. */

import { type Description, type Reading, type Table, describe } from "../tilewise.js";
import { count, find, onFileChosen, showNotes } from "./dom.js";
import { deliveries } from "./sample.js";
import { Status } from "./status.js";

export interface Data extends Description {
  table: Table;
  /** What a sample is meant to predict. Otherwise that is the last column. */
  target?: string;
}

/** A file, and what the reading controls said when it was read. It has no data if that failed. */
interface Attempt {
  file?: File;
  target?: string;
  controls: FormData;
  data?: Data;
}

function reading(controls: FormData): Reading {
  const text = (name: string) => (controls.get(name) as string) || undefined;
  const truth = (name: string) => (text(name) ? text(name) === "true" : undefined);
  return {
    separator: text("separator"),
    decimal: text("decimal") as Reading["decimal"],
    dateOrder: text("dateOrder") as Reading["dateOrder"],
    header: truth("header"),
    keepBlankRows: truth("keepBlankRows"),
    quotes: truth("quotes"),
    keepTotals: truth("keepTotals"),
    skipLines: text("skipLines") ? Number(text("skipLines")) : undefined,
    encoding: text("encoding"),
    missing: text("missing")?.split(","),
  };
}

/** Without the rows that have gaps, so that any column can be the target. */
async function penguins(): Promise<File> {
  const response = await fetch("penguins.csv");
  if (!response.ok) throw new Error(`penguins.csv cannot be loaded: ${response.status}`);
  return new File([(await response.text()).replaceAll(/^.*,NA,.*\r?\n/gm, "")], "penguins.csv");
}

/** Nothing else on the page changes until a reading has ended, so a cancelled one leaves all as it was. */
export class Source {
  readonly #root = find("#source", HTMLElement);
  readonly #form = find("form", HTMLFormElement, this.#root);
  readonly #status = new Status(this.#root, () => this.#restoreControls());
  readonly #listeners: ((isNewFile: boolean) => void)[] = [];
  #last: Attempt = { controls: new FormData(this.#form) };
  #pending: { attempt: Attempt; end: Promise<void> } | undefined;

  constructor() {
    const input = find("#file", HTMLInputElement);
    find("#choose", HTMLButtonElement).onclick = () => input.click();
    find("#deliveries", HTMLButtonElement).onclick = () => this.#open(() => deliveries(200_000));
    find("#penguins", HTMLButtonElement).onclick = () => this.#open(penguins, "species");
    onFileChosen(input, (file) => this.#open(() => file));
    this.#form.onchange = () => this.#readAgain();
    this.#form.onsubmit = (event) => event.preventDefault();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      addEventListener(type, (event) => {
        event.preventDefault();
        this.#root.classList.toggle("hovered", type === "dragover");
        const file = type === "drop" ? event.dataTransfer?.files[0] : undefined;
        if (file) this.#open(() => file);
      });
    }
  }

  /** The table as it was last read, unless that failed. */
  get data(): Data | undefined {
    return this.#last.data;
  }

  /** `listener` hears of the end of each reading that was not cancelled. */
  onRead(listener: (isNewFile: boolean) => void): void {
    this.#listeners.push(listener);
  }

  /** Waits until no reading is under way. */
  async settled(): Promise<void> {
    while (this.#pending) await this.#pending.end;
  }

  #open(get: () => File | Promise<File>, target?: string): void {
    this.#form.reset();
    this.#read(get, target);
  }

  #readAgain(): void {
    const { file, target } = this.#pending?.attempt ?? this.#last;
    if (this.#form.reportValidity() && file) this.#read(() => file, target);
  }

  #read(get: () => File | Promise<File>, target?: string): void {
    const attempt: Attempt = { target, controls: new FormData(this.#form) };
    const job = this.#status.run(async (options) => {
      try {
        const table = { file: (attempt.file = await get()), reading: reading(attempt.controls) };
        attempt.data = { table, target, ...(await describe(table, options)) };
      } finally {
        if (!options.signal?.aborted) this.#show(attempt);
      }
    });
    const end = job.then(() => {
      if (this.#pending?.attempt === attempt) this.#pending = undefined;
    });
    this.#pending = { attempt, end };
  }

  #show(attempt: Attempt): void {
    const [{ data }, isNewFile] = [attempt, attempt.file !== this.#last.file];
    this.#last = attempt;
    find(".about", HTMLElement, this.#root).textContent = data
      ? `${data.table.file.name}: ${count(data.rows)} rows, ${count(data.columns.length)} columns`
      : "";
    showNotes(find(".notes", HTMLElement, this.#root), data?.notes ?? []);
    for (const listener of this.#listeners) listener(isNewFile);
  }

  #restoreControls(): void {
    this.#last.controls.forEach((value, name) => {
      (this.#form.elements.namedItem(name) as HTMLInputElement).value = value as string;
    });
  }
}
