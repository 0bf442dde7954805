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
  /** Whether quotes enclose fields, or are part of the text. */
  quotes?: boolean;
  /** Whether a last row of totals is data. */
  keepTotals?: boolean;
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
  /** That of the training rows. */
  loss: number;
  heldOutLoss: number | null;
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
  /** Without it, the target decides. */
  predict?: "number" | "class";
  /** As on the command line. It overrules `predict`. */
  objective?: string;
  /** The share of the rows that judge the model, and are kept out of its training. The default is 0. */
  holdOut?: number;
  /** Leaves out the rows that have no target. Otherwise such a row is an error. */
  skipMissingTargets?: boolean;
  rounds?: number;
  depth?: number;
  learningRate?: number;
}

/** The accuracy for classes, or the root of the mean squared error for numbers. */
export interface Score {
  rows: number;
  model: number;
  baseline: number;
  /** For the model, and then for the baseline. */
  figures: [caption: string, figure: string][];
}

export interface Trained extends Result {
  objective: string;
  /** A model of a number has none. */
  classes: string[];
  trainingRows: number;
  /** The best single guess for the training rows. */
  baseline: { class: string } | { mean: number };
  /** That of the held-out rows, if there are any. */
  score: Score | null;
  tiles: number;
  /** The greatest first. */
  importances: { name: string; gain: number }[];
  /** JSON, as `tilewise predict` reads it. */
  model: Blob;
  /** CSV, for the table's own rows. Its last column says which were held out. */
  predictions: Blob;
  /** The cells in it that look like formulas. */
  formulas: number;
}

/** What `train` gave will do. */
export interface ScoreSettings extends Guarded, Pick<Trained, "model" | "baseline"> {}

export interface Scored extends Result {
  rows: number;
  /** That of the rows that have a target, if any do. */
  score: Score | null;
  predictions: Blob;
  formulas: number;
}

export interface ClusterSettings {
  columns: string[];
  /** Gives each column a mean of 0 and a deviation of 1, so that all count alike. */
  standardize?: boolean;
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
  /** Two numbers for each row: its own, or for more than two columns its place on a UMAP map. NaN if it has none. */
  places: Float64Array;
  isMap: boolean;
  /** The second is empty if there is one column. */
  axes: [string, string];
  /** Whether both axes are to have one scale. */
  isToScale: boolean;
  /** Says which column all but decides the distances, if one does. */
  warning: string | null;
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
