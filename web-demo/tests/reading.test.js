import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { deliveries } from "../dist/page/sample.js";
import { visit, write } from "./harness.js";

const table = write("table.csv", await deliveries(300).text());

async function arrive(t) {
  const visitor = await visit(t, { hasWebGpu: false });
  await visitor.page.getByText("How the file is read").click();
  return { visitor, page: visitor.page, error: visitor.page.locator("#source .error") };
}

test("an error names a control of the page, which mends it", async (t) => {
  const { visitor, page, error } = await arrive(t);
  await visitor.open(write("short.csv", "x,y\n1,2\n3,4\n5\n"));
  assert.match(await error.textContent(), /^error: short\.csv, line 4: .* set "Separator" or "Title lines"$/);
  assert.ok(await page.getByRole("button", { name: "Train a model" }).isDisabled());

  await visitor.open(write("latin.csv", Buffer.from("größe,y\n1,2\n3,4\n", "latin1")));
  assert.match(await error.textContent(), /under "Encoding"/);
  await page.getByLabel("Encoding").fill("windows-1252");
  await page.getByLabel("Encoding").blur();
  await visitor.view.getByRole("checkbox", { name: "größe" }).waitFor();

  await visitor.open(write("inches.csv", 'size,y\n"1 wide,2\n3,4\n5,6\n'));
  assert.match(await error.textContent(), /under "Quotes"$/);
  await page.getByLabel("Quotes").selectOption("Part of the text");
  await page.getByText("inches.csv: 3 rows").waitFor();

  await visitor.open(write("unclear.csv", "x;y\n1,234;1\n2,345;5\n3,456;8\n"));
  assert.match((await visitor.run("Train a model")).error, /is ambiguous.*; set "Decimal mark"$/);
  await page.getByLabel("Decimal mark").selectOption("comma");
  assert.equal((await visitor.run("Train a model")).Objective, "squared");

  await visitor.open(write("titled.csv", "Sales in May\n\nx,y\n1,2\n3,4\n5,6\n"));
  assert.match(await page.locator("#source .notes").textContent(), /; "Title lines" sets that$/);
  assert.equal(await page.getByLabel("Decimal mark").inputValue(), "");

  await visitor.open(table);
  await visitor.view.getByLabel(/^Target/).selectOption("rain");
  await page.getByLabel("Missing values").fill("-999");
  assert.equal((await visitor.run("Train a model")).Objective, "binary");
});

test("a file that has changed on disk says so, and can be chosen again", async (t) => {
  const { visitor } = await arrive(t);
  const path = write("changing.csv", fs.readFileSync(table));
  await visitor.open(path);
  write("changing.csv", await deliveries(400).text());
  fs.utimesSync(path, 1e9, 1e9);
  const { error } = await visitor.run("Train a model");
  assert.equal(error, "error: changing.csv has changed on disk since it was chosen; choose it again");
  await visitor.open(path);
  assert.equal((await visitor.run("Train a model"))["Training rows"], "320");
  fs.rmSync(path);
  assert.match((await visitor.run("Train a model")).error, /changing\.csv has been moved or deleted/);
});

test("cancelling a reading restores its controls, and keeps the form and the result", async (t) => {
  const { visitor, page } = await arrive(t);
  await visitor.open(table);
  await page.getByLabel("Separator").selectOption("Comma");
  await visitor.view.getByLabel(/^Target/).selectOption("rain");
  const before = await visitor.run("Train a model");

  // A worker that never loads keeps a reading waiting until it is cancelled.
  await page.route("**/worker.js", () => {});
  const readings = [
    () => page.getByLabel("Separator").selectOption("Semicolon"),
    () => page.setInputFiles("#file", write("other.csv", "a,b\n1,2\n")),
  ];
  for (const start of readings) {
    await start();
    await visitor.click("Cancel");
    assert.equal(await page.getByLabel("Separator").inputValue(), ",");
    assert.equal(await page.locator(".about").textContent(), "table.csv: 300 rows, 8 columns");
    assert.equal(await visitor.view.getByLabel(/^Target/).inputValue(), "rain");
    assert.ok(await visitor.view.getByText("Predicting “rain”").isVisible());
    assert.ok(await visitor.view.getByText("This result is old").isHidden());
  }
  await page.unrouteAll({ behavior: "ignoreErrors" });
  assert.equal(
    (await visitor.run("Train a model")).Checksum,
    `${before.Checksum}, the same as with no budget`,
  );
});
