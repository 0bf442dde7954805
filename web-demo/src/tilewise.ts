/**
 * Tilewise for a page. Each job runs in a worker of its own, on WebGPU or else on the CPU, and fails
 * with a message that names the demo's controls.
 */

import { Channel } from "./channel.js";
import type * as T from "./types.js";
import type { Opening } from "./worker.js";

export type * from "./types.js";

/** It keeps its worker, with the spanning tree, until it is closed. */
export interface Clustering extends T.Clustered {
  /** Other labels from the same tree, in a fraction of the time. */
  recut(minClusterSize: number): Promise<T.Labels>;
  /** The latest labels, with their probabilities, outlier scores and coordinates. */
  csv(): Promise<Blob>;
  /** A row's first coordinates, and then its first other cells. Rows count from 0. */
  row(index: number): Promise<[column: string, cell: string][]>;
  close(): void;
}

function once<R>(options: T.RunOptions, job: (channel: Channel) => Promise<R>): Promise<R> {
  return Channel.with(options, (channel) => job(channel).finally(() => channel.close()));
}

/** The choices of device whose GPU has given the known answers on this page. */
const proven = new Set<string>();

function choice({ device = "auto", memory }: T.RunOptions): Opening {
  return { device, memory, checkFirst: !proven.has(device) };
}

/** Spares later jobs the check that this one's GPU has passed. */
async function noted<R extends T.Usage>({ device = "auto" }: T.RunOptions, job: Promise<R>): Promise<R> {
  const usage = await job;
  if (usage.isWebGpu && usage.problems.length === 0) proven.add(device);
  return usage;
}

/** Runs every kernel on small made data, and compares with the recorded answers. */
export function check(options: T.RunOptions = {}): Promise<T.Check> {
  return once(options, (it) => it.call("check", { ...choice(options), checkFirst: false }));
}

/** The device that a job with these options would run on. */
export function probe(options: T.RunOptions = {}): Promise<T.Usage> {
  return once(options, (it) => noted(options, it.call("probe", choice(options))));
}

/** Reads all of a table for its columns and their types. */
export function describe(table: T.Table, options: T.RunOptions = {}): Promise<T.Description> {
  return once(options, (it) => it.call("describe", table));
}

/** Gradient boosting. */
export function train(
  table: T.Table,
  settings: T.TrainSettings,
  options: T.RunOptions = {},
): Promise<T.Trained> {
  return once(options, (it) => noted(options, it.call("train", table, settings, choice(options))));
}

/** Predicts the rows of another table, and judges those that have the target. */
export function score(
  table: T.Table,
  { model, baseline, guardFormulas }: T.ScoreSettings,
  options: T.RunOptions = {},
): Promise<T.Scored> {
  const settings = { model, baseline, guardFormulas };
  return once(options, (it) => noted(options, it.call("score", table, settings, choice(options))));
}

/** A row for each group, in order of first appearance. */
export function group(
  table: T.Table,
  settings: T.GroupSettings,
  options: T.RunOptions = {},
): Promise<T.Grouped> {
  return once(options, (it) => noted(options, it.call("group", table, settings, choice(options))));
}

/** Exact HDBSCAN. */
export function cluster(
  table: T.Table,
  settings: T.ClusterSettings,
  options: T.RunOptions = {},
): Promise<Clustering> {
  return Channel.with(options, async (channel) => ({
    ...(await noted(options, channel.call("cluster", table, settings, choice(options)))),
    recut: (minClusterSize: number) => channel.call("recut", minClusterSize),
    csv: () => channel.call("labelsAsCsv"),
    row: (index: number) => channel.call("row", index),
    close: () => channel.close(),
  }));
}
