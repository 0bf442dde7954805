/** Runs the wasm module off the page's thread. It answers calls one by one, in their order. */

import type * as T from "./types.js";
import init, * as core from "./wasm/core.js";

export type Calls = typeof calls;
export type Opening = T.DeviceChoice & { checkFirst: boolean };
export type Request = { name: keyof Calls; parameters: unknown[] };
export type Message =
  | { kind: "progress"; progress: T.Progress }
  | { kind: "round"; round: T.Round }
  | { kind: "result"; result: unknown }
  | { kind: "error"; message: string };

let kept: core.Clusters | undefined;

/** A browser refuses a file that has changed, but says that it lacks permission. */
async function bytesOf(file: File): Promise<Uint8Array> {
  try {
    return new Uint8Array(await file.arrayBuffer());
  } catch (cause) {
    const name = cause instanceof DOMException ? cause.name : "";
    const fate = { NotReadableError: "has changed on disk", NotFoundError: "has been moved or deleted" }[
      name
    ];
    throw fate ? new Error(`${file.name} ${fate} since it was chosen; choose it again`, { cause }) : cause;
  }
}

type Reader = Pick<typeof core.Table, "read">;

async function read({ file, reading }: T.Table, reader: Reader = core.Table): Promise<core.Table> {
  return reader.read(file.name, await bytesOf(file), JSON.stringify(reading ?? {}));
}

async function timed<R>(
  source: T.Table,
  choice: Opening,
  job: (machine: core.Machine, table: core.Table) => Promise<R>,
  reader?: Reader,
): Promise<[R, Omit<T.Result, "notes">]> {
  const [machine, table] = [await core.Machine.open(JSON.stringify(choice)), await read(source, reader)];
  const start = performance.now();
  const result = await job(machine, table);
  const seconds = (performance.now() - start) / 1000;
  return [result, { ...(JSON.parse(machine.usage()) as T.Usage), seconds }];
}

function csv(bytes: Uint8Array): Blob {
  return new Blob([bytes as Uint8Array<ArrayBuffer>], { type: "text/csv" });
}

function clusters(): core.Clusters {
  if (!kept) throw new Error("nothing has been clustered");
  return kept;
}

function labels(): T.Labels {
  return { clusters: clusters().count(), labels: clusters().labels() as Int32Array<ArrayBuffer> };
}

const calls = {
  async start(module: WebAssembly.Module): Promise<void> {
    await init({ module_or_path: module });
  },

  async probe(choice: Opening): Promise<T.Usage> {
    return JSON.parse((await core.Machine.open(JSON.stringify(choice))).usage()) as T.Usage;
  },

  async check(choice: Opening): Promise<T.Check> {
    return JSON.parse(await (await core.Machine.open(JSON.stringify(choice))).check()) as T.Check;
  },

  async describe(table: T.Table): Promise<T.Description> {
    return JSON.parse((await read(table)).describe()) as T.Description;
  },

  async train(table: T.Table, settings: T.TrainSettings, on: Opening): Promise<T.Trained> {
    const [it, result] = await timed(table, on, (...both) => core.train(...both, JSON.stringify(settings)));
    const model = new Blob([it.model], { type: "application/json" });
    return { ...(JSON.parse(it.summary) as T.Trained), ...result, model, predictions: csv(it.predictions) };
  },

  async score(table: T.Table, settings: T.ScoreSettings, on: Opening): Promise<T.Scored> {
    const scorer = core.Scorer.load(await settings.model.text(), JSON.stringify(settings.baseline));
    const [it, result] = await timed(
      table,
      on,
      (...both) => scorer.score(...both, JSON.stringify(settings)),
      scorer,
    );
    return { ...(JSON.parse(it.summary) as T.Scored), ...result, predictions: csv(it.predictions) };
  },

  async group(table: T.Table, settings: T.GroupSettings, on: Opening): Promise<T.Grouped> {
    const [it, result] = await timed(table, on, (...both) => core.group(...both, JSON.stringify(settings)));
    return { ...(JSON.parse(it.summary) as T.Grouped), ...result, csv: csv(it.csv) };
  },

  async cluster(table: T.Table, settings: T.ClusterSettings, on: Opening): Promise<T.Clustered> {
    const [it, result] = await timed(table, on, (...both) =>
      core.Clusters.find(...both, JSON.stringify(settings)),
    );
    kept = it;
    return { ...(JSON.parse(it.summary()) as T.Clustered), ...result, ...labels(), places: it.places() };
  },

  recut(minClusterSize: number): T.Labels {
    clusters().recut(minClusterSize);
    return labels();
  },

  row(index: number): [string, string][] {
    return JSON.parse(clusters().row(index)) as [string, string][];
  },

  labelsAsCsv(): Blob {
    return csv(clusters().csv());
  },
};

/** Rust's allocator traps when the module's memory cannot grow. A panic has been told by then. */
function tell(error: unknown): void {
  const isTrap = error instanceof WebAssembly.RuntimeError;
  const cause = error instanceof Error ? error.message : String(error);
  const message = isTrap ? `the job ran out of the 4 GiB that a page may use (${cause})` : cause;
  postMessage({ kind: "error", message } satisfies Message);
}

let queue = Promise.resolve();

addEventListener("message", ({ data }: MessageEvent<Request>) => {
  const answer = async () => {
    const call = (calls as Record<keyof Calls, unknown>)[data.name] as (...all: unknown[]) => unknown;
    postMessage({ kind: "result", result: await call(...data.parameters) } satisfies Message);
  };
  queue = queue.then(answer).catch(tell);
});
// A trap within an async call rejects no promise.
addEventListener("error", (event) => tell(event.error));
