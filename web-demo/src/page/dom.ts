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

/** Fills a list with a checkbox for each value. */
export function offer(list: HTMLElement, values: string[], isChecked: (place: number) => boolean): void {
  const box = (value: string, place: number) =>
    make("label", {}, make("input", { type: "checkbox", value, checked: isChecked(place) }), value);
  list.replaceChildren(...values.map(box));
}

export function boxes(list: HTMLElement): HTMLInputElement[] {
  return [...list.querySelectorAll("input")];
}

export function checked(list: HTMLElement): string[] {
  return boxes(list).flatMap((box) => (box.checked ? [box.value] : []));
}

export function download(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function count(value: number): string {
  return value.toLocaleString("en");
}

/** To about four digits. */
export function rounded(value: number): string {
  return value.toLocaleString(
    "en",
    Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 },
  );
}
