/** Finds and makes elements. Names from the data only ever become text. */

export function find<E extends Element>(selector: string, type: new () => E, root: ParentNode = document): E {
  const element = root.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

export function make<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Partial<HTMLElementTagNameMap[K]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Fills a `dl` with names and their values. */
export function showFacts(list: HTMLElement, facts: [name: string, value: string][]): void {
  list.replaceChildren(
    ...facts.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))),
  );
}

export function showNotes(list: HTMLElement, notes: string[]): void {
  list.replaceChildren(...notes.map((note) => make("li", {}, note)));
}

/** Calls `take` with each file that is chosen, even if it is the same one again. */
export function onFileChosen(input: HTMLInputElement, take: (file: File) => void): void {
  input.onchange = () => {
    const file = input.files?.[0];
    input.value = "";
    if (file) take(file);
  };
}

export function download(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function count(value: number): string {
  return value.toLocaleString("en");
}

/** The names in quotes, or their number if they are many. */
export function listed(columns: string[]): string {
  return columns.length > 3
    ? `${count(columns.length)} columns`
    : new Intl.ListFormat("en").format(columns.map((it) => `“${it}”`));
}

/** To about four digits. */
export function rounded(value: number): string {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(3);
  return value.toLocaleString(
    "en",
    size < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 },
  );
}

/** A download is likely to be opened in a spreadsheet. */
export function aboutFormulas(cells: number): string[] {
  return cells
    ? [`in the download, ${count(cells)} cell(s) get an apostrophe, so that no spreadsheet runs them`]
    : [];
}
