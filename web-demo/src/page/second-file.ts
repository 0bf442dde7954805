/** Scores another file with the model that was just trained. */

import { type Reading, type Trained, score } from "../tilewise.js";
import { deviceChoice } from "./device.js";
import { aboutFormulas, count, download, find, onFileChosen, showFacts, showNotes } from "./dom.js";
import { Status } from "./status.js";

interface Model {
  trained: Trained;
  /** That of its training file, which the second file gets too. */
  reading?: Reading;
}

export class SecondFile {
  readonly #status: Status;
  readonly #outcome: HTMLElement;
  #model: Model | undefined;

  constructor(private readonly root: HTMLElement) {
    [this.#status, this.#outcome] = [new Status(root), find(".outcome", HTMLElement, root)];
    const input = find("input", HTMLInputElement, root);
    find(".choose", HTMLButtonElement, root).onclick = () => input.click();
    onFileChosen(input, (file) => this.#model && this.#score(file, this.#model));
  }

  take(model: Model | undefined): void {
    this.#model = model;
    this.#status.clear();
    this.#outcome.hidden = true;
  }

  #score(file: File, { trained, reading }: Model): void {
    this.#outcome.hidden = true;
    void this.#status.run(async (options) => {
      const result = await score({ file, reading }, trained, { ...options, ...deviceChoice() });
      const part = (selector: string) => find(selector, HTMLElement, this.root);
      part("h4").textContent = `Predicted the ${count(result.rows)} rows of ${file.name}`;
      showFacts(part(".score"), result.score?.figures ?? []);
      showNotes(part(".notes"), [...result.notes, ...aboutFormulas(result.formulas)]);
      part(".download").onclick = () => download(result.predictions, "scored.csv");
      this.#outcome.hidden = false;
      this.#outcome.scrollIntoView({ block: "nearest" });
    });
  }
}
