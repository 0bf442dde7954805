/** The view that groups. */

import { type GroupSettings, type Grouped, type RunOptions, type Table, group } from "../tilewise.js";
import { Checklist } from "./checklist.js";
import { aboutFormulas, count, download, listed, make } from "./dom.js";
import type { Data, Source } from "./source.js";
import { type Answer, View } from "./view.js";

/** The download has every digit. */
function shortened(cell: string): string {
  return /\.\d{5,}$/.test(cell)
    ? String(Number(Number(cell).toPrecision(Math.max(7, cell.indexOf(".") + 2))))
    : cell;
}

export class GroupView extends View<GroupSettings> {
  readonly #keys = new Checklist(this.find(".keys", HTMLElement));
  readonly #aggregates = new Checklist(this.find(".aggregates", HTMLElement));
  readonly #column = this.select("column");
  readonly #frame = this.find(".scroll", HTMLElement);

  constructor(source: Source) {
    super("#group", source);
    this.find(".add", HTMLButtonElement).onclick = () => {
      const added = `${this.select("function").value}:${this.#column.value}`;
      this.#aggregates.offer([...new Set([...this.#aggregates.checked, added])], () => true);
      this.markIfOld();
    };
    // The heading shows and hides with the table, and has its width but not its height.
    new ResizeObserver(() => this.#stackIfWide()).observe(this.find("h3", HTMLElement));
  }

  /** The edge of a table that scrolls sideways would cut numbers short, so its rows wrap instead. */
  #stackIfWide(): void {
    this.#frame.classList.remove("stacked");
    this.#frame.classList.toggle("stacked", this.#frame.scrollWidth > this.#frame.clientWidth);
  }

  protected offer({ columns }: Data): void {
    const names = columns.map((it) => it.name);
    const key = Math.max(
      columns.findIndex((it) => it.kind === "text"),
      0,
    );
    const value = columns.findLast((it) => it.kind === "number");
    this.#keys.offer(names, (index) => index === key);
    this.#aggregates.offer(["count", ...(value ? [`mean:${value.name}`] : [])], () => true);
    this.#column.replaceChildren(...names.map((name) => new Option(name, name, false, name === value?.name)));
  }

  protected settings(): GroupSettings {
    return { by: this.#keys.checked, aggregates: this.#aggregates.checked };
  }

  protected title({ by }: GroupSettings): string {
    return `Groups by ${listed(by)}`;
  }

  protected async run(table: Table, settings: GroupSettings, options: RunOptions): Promise<Answer> {
    if (!settings.by.length) throw new Error("tick at least one key");
    const result = await group(table, settings, options);
    this.#show(result, settings.by.length);
    this.find(".groups", HTMLButtonElement).onclick = () => download(result.csv, "groups.csv");
    result.notes.push(...aboutFormulas(result.formulas));
    const bytes = await result.csv.arrayBuffer();
    // The observer misses a result that replaces another within one frame.
    requestAnimationFrame(() => this.#stackIfWide());
    return { result, facts: { Groups: count(result.groups) }, bytes };
  }

  #show({ columns, groups }: Grouped, keys: number): void {
    const line = (tag: "th" | "td", text: (column: Grouped["columns"][0], place: number) => string) =>
      make(
        "tr",
        {},
        ...columns.map((it, place) => {
          const cell = make(tag, { className: it.isNumeric ? "number" : "" }, text(it, place));
          cell.dataset.column = it.name;
          return cell;
        }),
      );
    const rows = (columns[0]?.cells ?? []).map((_, row) =>
      line("td", ({ cells, isNumeric }, place) =>
        (isNumeric && place >= keys ? shortened : String)(cells[row] ?? ""),
      ),
    );
    this.find("table", HTMLTableElement).replaceChildren(
      make(
        "thead",
        {},
        line("th", (it) => it.name),
      ),
      make("tbody", {}, ...rows),
    );
    this.find(".shown", HTMLElement).textContent =
      groups > rows.length ? `The first ${count(rows.length)} groups are shown; the download has all.` : "";
  }
}
