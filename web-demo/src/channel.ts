/** Calls the functions of one worker. */

import type { RunOptions } from "./types.js";
import type { Calls, Message, Request } from "./worker.js";

let compiled: Promise<WebAssembly.Module> | undefined;

async function compile(): Promise<WebAssembly.Module> {
  const response = await fetch(new URL("wasm/core_bg.wasm", import.meta.url));
  if (!response.ok) throw new Error(`${response.url} cannot be loaded: ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

export class Channel {
  readonly #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  readonly #waiting: { resolve(result: unknown): void; reject(reason: unknown): void }[] = [];
  #isClosed = false;

  private constructor({ onProgress, onRound }: RunOptions) {
    this.#worker.onmessage = ({ data }: MessageEvent<Message>) => {
      if (this.#isClosed) return;
      if (data.kind === "progress") onProgress?.(data.progress);
      else if (data.kind === "round") onRound?.(data.round);
      else if (data.kind === "result") this.#waiting.shift()?.resolve(data.result);
      else this.#waiting.shift()?.reject(new Error(data.message));
    };
    this.#worker.onerror = (event) => this.close(new Error(event.message ?? "the worker cannot be loaded"));
  }

  /**
   * Runs `job` with a new worker, which it must close unless it fails.
   *
   * Ending a worker is the one way to stop wasm that is busy, and to have its memory back.
   */
  static async with<R>(options: RunOptions, job: (channel: Channel) => Promise<R>): Promise<R> {
    compiled ??= compile().catch((error: unknown) => {
      compiled = undefined;
      throw error;
    });
    const [module, signal] = [await compiled, options.signal];
    signal?.throwIfAborted();
    const channel = new Channel(options);
    const abort = () => channel.close(signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      await channel.call("start", module);
      return await job(channel);
    } catch (error) {
      channel.close();
      throw error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  call<N extends keyof Calls>(
    name: N,
    ...parameters: Parameters<Calls[N]>
  ): Promise<Awaited<ReturnType<Calls[N]>>> {
    return new Promise((resolve, reject) => {
      if (this.#isClosed) throw new Error("it has been closed");
      this.#worker.postMessage({ name, parameters } satisfies Request);
      this.#waiting.push({ resolve, reject });
    });
  }

  close(reason: unknown = new DOMException("it has been closed", "AbortError")): void {
    this.#isClosed = true;
    this.#worker.terminate();
    for (const call of this.#waiting.splice(0)) call.reject(reason);
  }
}
