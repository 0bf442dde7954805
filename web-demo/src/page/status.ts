/** The progress bar, the cancel button and the error of one kind of job. */

import type { RunOptions } from "../tilewise.js";
import { count, find, make } from "./dom.js";

export class Status {
  readonly #bar = make("progress");
  readonly #text = make("span");
  readonly #cancel = make("button", { type: "button" }, "Cancel");
  readonly #running = make(
    "div",
    { className: "running", hidden: true },
    this.#bar,
    this.#text,
    this.#cancel,
  );
  readonly #ending = make("p", { role: "status" });
  readonly #error = make("pre", { className: "error", role: "alert" });
  #current: AbortController | undefined;

  constructor(root: HTMLElement, onCancel?: () => void) {
    this.#bar.ariaLabel = "Progress";
    this.#cancel.onclick = () => {
      this.clear();
      this.#ending.textContent = "Cancelled.";
      onCancel?.();
      (root.querySelector<HTMLElement>("button.primary") ?? root.querySelector("button"))?.focus();
    };
    find(".status", HTMLElement, root).append(this.#running, this.#ending, this.#error);
  }

  /** Ends any job that is running. */
  clear(): void {
    this.#current?.abort();
    this.#running.hidden = true;
    this.#ending.textContent = this.#error.textContent = "";
  }

  fail(error: unknown): void {
    if (error instanceof DOMException && error.name === "AbortError") return;
    this.#error.textContent = `error: ${error instanceof Error ? error.message : String(error)}`;
  }

  /** Runs `job` in place of any other. */
  async run(job: (options: RunOptions) => Promise<void>): Promise<void> {
    this.clear();
    const { signal } = (this.#current = new AbortController());
    this.#bar.removeAttribute("value");
    this.#text.textContent = "Starting";
    this.#running.hidden = false;
    try {
      await job({
        signal,
        onProgress: ({ stage, done, total }) => {
          this.#bar.value = done / Math.max(total, 1);
          this.#text.textContent = `${stage}: ${count(done)} of ${count(total)}`;
        },
      });
    } catch (error) {
      if (!signal.aborted) this.fail(error);
    }
    if (!signal.aborted) this.#running.hidden = true;
  }
}
