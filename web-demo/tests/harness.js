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
    await this.page.locator("#source").locator(".about, .error").filter({ hasText: /./ }).waitFor();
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
    await this.view.locator(".running").waitFor({ state: "hidden" });
    const error = await this.view.locator(".error").textContent();
    if (error) return { error };
    const [names, values] = await Promise.all(
      ["dt", "dd"].map((it) => this.view.locator(it).allTextContents()),
    );
    return Object.fromEntries(names.map((name, place) => [name, values[place]]));
  }

  /** Saves it where the command runs. */
  async download(button) {
    const [file] = await Promise.all([this.page.waitForEvent("download"), this.click(button)]);
    await file.saveAs(join(folder, file.suggestedFilename()));
    return read(file.suggestedFilename());
  }
}
