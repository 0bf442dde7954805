// Installs what is missing, and builds the static site into dist/. With `--types` it only writes
// the module and its types to src/wasm/, unoptimised, which is all that the lints need.

import { execFileSync, execSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

const TARGET = "wasm32-unknown-unknown";
const ONLY_TYPES = process.argv.includes("--types");
const MOST_GZIPPED_BYTES = 2_000_000;

process.chdir(join(import.meta.dirname, ".."));

/** @param {string[]} line */
function run(line, env = {}) {
  execFileSync(line[0], line.slice(1), { stdio: "inherit", env: { ...process.env, ...env } });
}

/** @param {string} path */
const changed = (path) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changed("node_modules/.package-lock.json") < changed("package-lock.json")) {
  execSync("npm ci --no-audit --no-fund", { stdio: "inherit" });
}

const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"]);
const built = JSON.parse(metadata.toString()).target_directory;
const hasTarget = spawnSync("rustup", ["target", "add", TARGET]).status === 0;
const cargo = hasTarget ? ["cargo"] : ["../scripts/with-target", TARGET, "cargo"];
const profile = ONLY_TYPES ? "web-types" : "web";
run([...cargo, "build", "--locked", "-p", "tilewise-web", "--profile", profile, "--target", TARGET], {
  CARGO_TARGET_DIR: join(built, "for-other-systems"),
  CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS: "-C target-feature=+simd128",
});
const module = join(built, "for-other-systems", TARGET, profile, "tilewise_web.wasm");
const unoptimised = ["--config", 'profile.dev.package."*".opt-level=0'];
run(["cargo", "run", "--locked", "-p", "tilewise-bindgen", ...unoptimised, "--", module, "src/wasm"]);

if (ONLY_TYPES) {
  process.exit();
}

fs.rmSync("dist", { recursive: true, force: true });
run([process.execPath, "node_modules/typescript/bin/tsc"]);
fs.cpSync("public", "dist", { recursive: true });
fs.cpSync("src/wasm", "dist/wasm", { recursive: true });
// In the order of their names, the copies of a generic function lie together, and compress better.
const passes = ["-O1", "--reorder-functions-by-name", "--strip-debug"];
const optimiser = [process.execPath, "node_modules/binaryen/bin/wasm-opt"];
run([...optimiser, ...passes, "src/wasm/core_bg.wasm", "-o", "dist/wasm/core_bg.wasm"]);
fs.cpSync("../examples/data/penguins.csv", "dist/penguins.csv");

const bytes = gzipSync(fs.readFileSync("dist/wasm/core_bg.wasm")).length;
console.log(`Built dist/, with ${(bytes / 1e6).toFixed(2)} MB of gzipped wasm.`);
if (bytes > MOST_GZIPPED_BYTES) {
  throw new Error(`That is past the limit of ${MOST_GZIPPED_BYTES / 1e6} MB.`);
}
