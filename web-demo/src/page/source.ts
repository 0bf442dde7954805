/** Takes a file from the visitor, and reads it as they say. */

import { type Reading, describe } from "../tilewise.js";
import { count, find, make } from "./dom.js";
import { deliveries } from "./sample.js";
import { Status } from "./status.js";
import type { Data } from "./view.js";

function reading(form: HTMLFormElement): Reading {
  const fields = new FormData(form);
  const text = (name: string) => (fields.get(name) as string) || undefined;
  const json = <T>(name: string) => (text(name) === undefined ? undefined : (JSON.parse(text(name)!) as T));
  return {
    separator: text("separator"),
    decimal: text("decimal") as Reading["decimal"],
    dateOrder: text("dateOrder") as Reading["dateOrder"],
    header: json<boolean>("header"),
    skipLines: text("skipLines") ? Number(text("skipLines")) : undefined,
    encoding: text("encoding"),
    missing: text("missing")?.split(","),
    keepBlankRows: json<boolean>("keepBlankRows"),
  };
}

/** Without the rows that have gaps, so that any column can be the target. */
async function penguins(): Promise<File> {
  const response = await fetch("penguins.csv");
  if (!response.ok) throw new Error(`penguins.csv cannot be loaded: ${response.status}`);
  return new File([(await response.text()).replaceAll(/^.*,NA,.*\r?\n/gm, "")], "penguins.csv");
}

/** `take` hears of each table, and of there being none. */
export function listenForFiles(take: (data: Data | undefined) => void): void {
  const root = find("#source", HTMLElement);
  const [status, form, input] = [
    new Status(root),
    find("form", HTMLFormElement, root),
    find("#file", HTMLInputElement),
  ];
  const [about, notes] = [find(".about", HTMLElement, root), find(".notes", HTMLElement, root)];
  let file: File | undefined;
  let data: Data | undefined;

  function scan(get: () => File | Promise<File>, target?: string): void {
    void status.run(async (options) => {
      try {
        const table = { file: (file = await get()), reading: reading(form) };
        const found = await describe(table, options);
        about.textContent = `${file.name}: ${count(found.rows)} rows, ${count(found.columns.length)} columns`;
        notes.replaceChildren(...found.notes.map((note) => make("li", {}, note)));
        if (JSON.stringify(found.columns) !== JSON.stringify(data?.columns))
          take((data = { table, target, ...found }));
      } catch (error) {
        if (!options.signal?.aborted) close();
        throw error;
      }
    });
  }

  function close(): void {
    take((data = undefined));
    about.textContent = "";
    notes.replaceChildren();
  }

  function open(get: () => File | Promise<File>, target?: string): void {
    close();
    form.reset();
    scan(get, target);
  }

  function openIfAny(chosen: File | undefined): void {
    if (chosen) open(() => chosen);
  }

  /** The views keep their settings, unless the columns turn out to change. */
  function readAgain(): void {
    const same = file;
    if (!form.reportValidity() || !same) return;
    if (data) take((data = { ...data, table: { file: same, reading: reading(form) } }));
    scan(() => same);
  }

  find("#choose", HTMLButtonElement).onclick = () => input.click();
  find("#deliveries", HTMLButtonElement).onclick = () => open(() => deliveries(200_000));
  find("#penguins", HTMLButtonElement).onclick = () => open(penguins, "species");
  input.onchange = () => {
    openIfAny(input.files?.[0]);
    // So that the same file can be chosen again once it is corrected.
    input.value = "";
  };
  form.onchange = readAgain;
  form.onsubmit = (event) => event.preventDefault();
  for (const type of ["dragover", "dragleave", "drop"] as const) {
    addEventListener(type, (event) => {
      event.preventDefault();
      root.classList.toggle("hovered", type === "dragover");
      if (type === "drop") openIfAny(event.dataTransfer?.files[0]);
    });
  }
}
