/** A list of checkboxes, with buttons that tick all and none. */

import { find, make } from "./dom.js";

export class Checklist {
  readonly #list: HTMLElement;

  /** `fieldset` has a legend, and an element for the list. */
  constructor(fieldset: HTMLElement) {
    this.#list = find(".list", HTMLElement, fieldset);
    const name = find("legend", HTMLElement, fieldset).textContent.toLowerCase();
    const button = (text: string, ariaLabel: string, isChecked: boolean) => {
      const onclick = () => {
        for (const box of this.#boxes) if (!box.disabled) box.checked = isChecked;
        this.#list.dispatchEvent(new Event("change", { bubbles: true }));
      };
      return make("button", { type: "button", ariaLabel, onclick }, text);
    };
    const buttons = [button("All", `All ${name}`, true), button("None", `None of the ${name}`, false)];
    this.#list.before(make("span", { className: "all-or-none" }, ...buttons));
  }

  get #boxes(): HTMLInputElement[] {
    return [...this.#list.querySelectorAll("input")];
  }

  get checked(): string[] {
    return this.#boxes.flatMap((box) => (box.checked && !box.disabled ? [box.value] : []));
  }

  get unchecked(): string[] {
    return this.#boxes.flatMap((box) => (box.checked || box.disabled ? [] : [box.value]));
  }

  offer(values: string[], isChecked: (index: number) => boolean): void {
    const box = (value: string, index: number) =>
      make("label", {}, make("input", { type: "checkbox", value, checked: isChecked(index) }), value);
    this.#list.replaceChildren(...values.map(box));
  }

  /** Makes this one value neither checked nor unchecked. */
  disableOnly(value: string): void {
    for (const box of this.#boxes) box.disabled = box.value === value;
  }
}
