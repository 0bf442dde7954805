/** The view that groups. */

import { type Grouped, type RunOptions, type Table, group } from "../tilewise.js";
import { checked, count, download, make, offer } from "./dom.js";
import { type Answer, type Data, View, aboutFormulas } from "./view.js";

/** The download has every digit. */
function shortened(cell: string): string {
  return /\.\d{5,}$/.test(cell)
    ? String(Number(Number(cell).toPrecision(Math.max(7, cell.indexOf(".") + 2))))
    : cell;
}

export class GroupView extends View {
  readonly #keys = this.find(".keys", HTMLElement);
  readonly #aggregates = this.find(".aggregates", HTMLElement);
  readonly #column = this.find("[name=column]", HTMLSelectElement);

  constructor() {
    super("#group");
    this.find(".add", HTMLButtonElement).onclick = () => {
      const added = `${this.find("[name=function]", HTMLSelectElement).value}:${this.#column.value}`;
      offer(this.#aggregates, [...new Set([...checked(this.#aggregates), added])], () => true);
    };
  }

  protected offer({ columns }: Data): void {
    const names = columns.map((it) => it.name);
    const key = Math.max(
      columns.findIndex((it) => it.kind === "text"),
      0,
    );
    const value = columns.findLast((it) => it.kind === "number");
    offer(this.#keys, names, (place) => place === key);
    offer(this.#aggregates, ["count", ...(value ? [`mean:${value.name}`] : [])], () => true);
    this.#column.replaceChildren(...names.map((name) => new Option(name, name, false, name === value?.name)));
  }

  protected async run(table: Table, options: RunOptions): Promise<Answer> {
    const settings = { by: checked(this.#keys), aggregates: checked(this.#aggregates), guardFormulas: true };
    if (!settings.by.length) throw new Error("tick at least one key");
    const result = await group(table, settings, options);
    this.#show(result, settings.by.length);
    this.find(".groups", HTMLButtonElement).onclick = () => download(result.csv, "groups.csv");
    result.notes.push(...aboutFormulas(result.formulas));
    return {
      settings,
      result,
      facts: { Groups: count(result.groups) },
      bytes: await result.csv.arrayBuffer(),
    };
  }

  #show({ columns, groups }: Grouped, keys: number): void {
    const line = (tag: "th" | "td", text: (column: Grouped["columns"][0], place: number) => string) =>
      make(
        "tr",
        {},
        ...columns.map((it, place) =>
          make(tag, { className: it.isNumeric ? "number" : "" }, text(it, place)),
        ),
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
