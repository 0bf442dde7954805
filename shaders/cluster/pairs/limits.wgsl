// What decides whether a pair is measured. A side has five lists of numbers, each as long as its rows.
//
// A point x is rounded to the f16 vector y, which lies within its error e of (x - centre) * scale. If two
// points are within R of each other there, then |y - y'| <= R + e + e'. For any d > 0,
//
//     (R + e + e')^2 <= (1 + d)(R + e)^2 + (1 + 1/d) e'^2,
//
// and with d = 1/1024 that parts into a number of each point: y.y' - COST' >= BAR, where
//
//     COST' = (|y'|^2 - 1025 e'^2) / 2   and   BAR = (|y|^2 - (1 + d)(R + e)^2) / 2.
//
// Products of f16 are exact in f32. A sum of n of them, in any order and even if each step truncates, is
// off by at most n 2^-23 |y||y'|. Taking (n + 16) 2^-22 of itself off each squared norm covers that, and
// the norm's own rounding. The two factors below are larger than the formula's by more than R, which
// is a rounded sum of at most 4,096 terms, and all the roundings here can need.

const COSTS = 0u;
const BARS = 1u;
const HALF_NORMS = 2u;
const ERRORS = 3u;
// At the first query of each workgroup of `settle`: the greatest distance that one of them wants, or else 0.
const REACHES = 4u;

// A distance whose squares have all been flushed to zero is less than this.
const FLUSHED = 1.4e-17;
const ERROR_FACTOR = 1100.0;
const REACH_FACTOR = 1.003;
// The cost of a row that pads a block, and the bar of a query that wants nothing.
const NEVER = 1e37;
