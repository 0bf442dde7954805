/** What the functions of `tilewise.ts` take and give. */

/** How a file is read. What is left out is found from the file. */
export interface Reading {
  separator?: string;
  decimal?: "point" | "comma";
  dateOrder?: "dmy" | "mdy";
  header?: boolean;
  skipLines?: number;
  encoding?: string;
  /** The cells that mean a missing value, beside empty ones. */
  missing?: string[];
  keepBlankRows?: boolean;
}

/** A CSV file, plain or gzipped. */
export interface Table {
  file: File;
  reading?: Reading;
}

export interface Column {
  name: string;
  kind: "number" | "time" | "truth" | "text";
}

export interface Description {
  rows: number;
  columns: Column[];
  /** What was guessed where the file might mean something else. */
  notes: string[];
}

export interface Progress {
  stage: string;
  done: number;
  total: number;
}

export interface Round {
  number: number;
  metric: string;
  loss: number;
}

export interface Check {
  /** Whether the device gave every known answer. */
  holds: boolean;
  /** The text for a bug report. */
  report: string;
}

export interface DeviceChoice {
  /** `auto` takes a hardware GPU, or else the CPU. `gpu` takes a software adapter too. */
  device?: "auto" | "gpu" | "cpu";
  /** The budget in bytes. It changes no result. */
  memory?: number;
}

export interface RunOptions extends DeviceChoice {
  /** Ends the job at once, with the signal's reason as its error. */
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  onRound?: (round: Round) => void;
}

export interface Usage {
  device: string;
  isWebGpu: boolean;
  /** Why adapters were passed over. */
  problems: string[];
  peakBytes: number;
  /** The kernels that were started on a GPU. */
  dispatches: number;
}

export interface Result extends Usage {
  /** From the scanned file and the open device to the result. */
  seconds: number;
  notes: string[];
}

interface Guarded {
  /** Puts an apostrophe before cells that a spreadsheet would run as formulas. The default is true. */
  guardFormulas?: boolean;
}

export interface TrainSettings extends Guarded {
  target: string;
  ignore?: string[];
  /** As on the command line. Without it, the target decides. */
  objective?: string;
  rounds?: number;
  depth?: number;
  learningRate?: number;
}

export interface Trained extends Result {
  objective: string;
  tiles: number;
  importances: { name: string; gain: number }[];
  /** JSON, as `tilewise predict` reads it. */
  model: Blob;
  /** CSV, for the table's own rows. */
  predictions: Blob;
  /** The cells in it that look like formulas. */
  formulas: number;
}

export interface ClusterSettings {
  columns: string[];
  minClusterSize: number;
  /** It counts the point itself. The default is `minClusterSize`. */
  minSamples?: number;
}

export interface Labels {
  clusters: number;
  /** For each row: its cluster from 0, or -1 for noise, or less for an infinite or missing value. */
  labels: Int32Array<ArrayBuffer>;
}

export interface Clustered extends Result, Labels {
  /** Two numbers for each row: its own, or its first principal components. NaN if it has none. */
  places: Float64Array;
  treeWeight: number;
}

export interface GroupSettings extends Guarded {
  by: string[];
  /** As on the command line: `count`, or such as `mean:price`. */
  aggregates: string[];
}

export interface Grouped extends Result {
  groups: number;
  /** Up to 500 rows. */
  columns: { name: string; isNumeric: boolean; cells: string[] }[];
  csv: Blob;
  formulas: number;
}
