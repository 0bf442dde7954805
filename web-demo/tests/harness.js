// The served page in Chromium, and the command line to compare it with.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after } from "node:test";

import { chromium } from "playwright-core";

import { serve } from "../scripts/serve.js";

const root = join(import.meta.dirname, "../..");
const QUIET = [
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

function findChromium() {
  const names = process.env.TILEWISE_CHROMIUM
    ? [process.env.TILEWISE_CHROMIUM]
    : ["chromium", "google-chrome"];
  const paths = names.flatMap((name) => process.env.PATH.split(delimiter).map((it) => resolve(it, name)));
  if (!paths.some(fs.existsSync))
    execFileSync(join(root, "scripts/apt-install"), ["chromium"], { stdio: "inherit" });
  return paths.find(fs.existsSync);
}

function buildCommand() {
  const line = ["build", "--locked", "--bin", "tilewise", "--message-format=json-render-diagnostics"];
  const lines = execFileSync("cargo", line, { cwd: root, encoding: "utf8", maxBuffer: 1 << 26 })
    .trim()
    .split("\n");
  return lines.map((it) => JSON.parse(it).executable).findLast(Boolean);
}

const [executablePath, command] = [findChromium(), process.env.TILEWISE_COMMAND ?? buildCommand()];
const folder = fs.mkdtempSync(join(tmpdir(), "tilewise-"));
const { server, url } = await serve(0);
after(() => {
  server.close();
  fs.rmSync(folder, { recursive: true });
});

export const read = (name) => fs.readFileSync(join(folder, name), "utf8");

export function write(name, text) {
  fs.writeFileSync(join(folder, name), text);
  return join(folder, name);
}

export const PENGUINS = join(root, "examples/data/penguins.csv");

export const number = (text) => Number(text.replace(/[,%]/g, ""));
export const mean = (values) => values.reduce((a, b) => a + b) / values.length;

/** The rows of a CSV file without quotes, as objects. */
export function records(csv) {
  const [names, ...rows] = csv
    .trim()
    .split("\n")
    .map((line) => line.split(","));
  return rows.map((cells) => Object.fromEntries(names.map((name, index) => [name, cells[index]])));
}

export function assertNear(found, expected, share) {
  assert.ok(Math.abs(found - expected) <= share * Math.abs(expected), `${found} is not near ${expected}`);
}

/** The names and values of the lists that a locator finds. */
export async function factsIn(lists) {
  const [names, values] = await Promise.all(["dt", "dd"].map((it) => lists.locator(it).allTextContents()));
  return Object.fromEntries(names.map((name, index) => [name, values[index]]));
}

export function tilewise(line, status = 0) {
  const outcome = spawnSync(command, [...line.split(" "), "--device", "cpu"], {
    cwd: folder,
    encoding: "utf8",
  });
  assert.equal(outcome.status, status, outcome.stderr);
  return outcome;
}

/** The test fails if the page throws, opens a dialog, or asks for anything from elsewhere. */
export async function visit(test, { hasWebGpu = true, ...options } = {}) {
  const args = [...QUIET, hasWebGpu ? "--enable-unsafe-webgpu" : "--disable-features=WebGPUService"];
  const browser = await chromium.launch({ executablePath, args });
  const [page, faults] = [await browser.newPage(options), []];
  page.setDefaultTimeout(300_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.context().on("request", (it) => it.url().includes(url) || faults.push(it.url()));
  test.after(async () => {
    await browser.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return new Visitor(page);
}

class Visitor {
  constructor(page) {
    this.page = page;
    this.view = page.getByRole("tabpanel");
  }

  async open(path) {
    await this.page.setInputFiles("#file", path);
    await this.readingEnds();
  }

  readingEnds() {
    return this.page.locator("#source .running").waitFor({ state: "hidden" });
  }

  async use(device, budget = "None") {
    await this.page.getByLabel("Run on").selectOption(device);
    await this.page.getByLabel("Memory budget").selectOption({ label: budget });
  }

  click(name, role = "button") {
    return this.page.getByRole(role, { name, exact: true }).click();
  }

  /** The facts of the job that the button starts, or its error. */
  async run(button) {
    await this.click(button);
    return this.outcome();
  }

  async outcome() {
    const result = this.view.locator(".result");
    await result.locator("> .status .running").waitFor({ state: "hidden" });
    const error = await result.locator("> .status .error").textContent();
    return error ? { error } : factsIn(result.locator("> dl"));
  }

  /** The notes on the result. */
  async notes() {
    return (await this.view.locator(".result > .notes li").allTextContents()).join("\n");
  }

  /** Ticks just these columns, in the list with this legend. */
  async tickOnly(list, columns) {
    await this.click(`None of the ${list}`);
    for (const name of columns) await this.view.getByRole("checkbox", { name, exact: true }).check();
  }

  /** Saves it where the command runs. */
  async download(button) {
    const [file] = await Promise.all([this.page.waitForEvent("download"), this.click(button)]);
    await file.saveAs(join(folder, file.suggestedFilename()));
    return read(file.suggestedFilename());
  }
}
