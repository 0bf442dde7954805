import assert from "node:assert/strict";
import { test } from "node:test";

import { deliveries } from "../dist/page/sample.js";
import { visit, write } from "./harness.js";

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true, hasWebGpu: false };

/** Runs in the page. Lists the numbers that break over lines, or reach past a side of what clips them. */
async function cutNumbers() {
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const [texts, cut] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), []];
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (!text.parentElement.checkVisibility()) continue;
    const frames = [document.documentElement];
    for (let it = text.parentElement; it; it = it.parentElement) {
      if (getComputedStyle(it).overflowX !== "visible") frames.push(it);
    }
    for (const { 0: digits, index } of text.data.matchAll(/\d([\d.,]*\d)?/g)) {
      const range = new Range();
      range.setStart(text, index);
      range.setEnd(text, index + digits.length);
      const [box, ...more] = range.getClientRects();
      const holds = (frame) => box.left >= frame.left - 1 && box.right <= frame.right + 1;
      if (box && (more.length || !frames.every((it) => holds(it.getBoundingClientRect())))) cut.push(digits);
    }
  }
  const fields = [...document.querySelectorAll("input[type=number]")];
  return [...cut, ...fields.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.value)];
}

test("a phone cuts no number short, and never scrolls sideways", async (t) => {
  const visitor = await visit(t, PHONE);
  const { page, view } = visitor;
  const row = (it) => `shop ${it % 3},${1234567 * it},${98765432.25 + it * it * 1e5},${123456789012 + it}`;
  const header = "shop_with_a_long_name,metres_from_the_coast,turnover_in_cents,serial_number";
  await visitor.open(
    write("wide.csv", [header, ...Array.from({ length: 200 }, (_, it) => row(it)), ""].join("\n")),
  );
  const assertWhole = async () => {
    assert.deepEqual(await page.evaluate(cutNumbers), []);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  };
  assert.equal((await visitor.run("Train a model")).error, undefined);
  await view.getByLabel("Rounds").fill("1000000");
  await assertWhole();

  await visitor.click("Cluster", "tab");
  assert.equal((await visitor.run("Find clusters")).error, undefined);
  await view.locator("canvas").scrollIntoViewIfNeeded();
  await assertWhole();

  await visitor.click("Group", "tab");
  for (const name of header.split(",").slice(1)) {
    await view.locator("[name=column]").selectOption(name);
    await visitor.click("Add");
  }
  assert.equal((await visitor.run("Group the rows")).Groups, "3");
  await assertWhole();
});

test("a job that is started at the bottom of a phone's screen scrolls into view", async (t) => {
  const visitor = await visit(t, PHONE);
  await visitor.open(write("table.csv", await deliveries(3000).text()));
  await visitor.view.getByLabel("Rounds").fill("1000000");
  const button = visitor.view.getByRole("button", { name: "Train a model" });
  await button.evaluate((it) => it.scrollIntoView({ block: "end" }));
  await button.tap();
  await visitor.view.getByText("after round").waitFor();
  for (const part of [".result > .status .running", ".curve .plot"]) {
    const { y, height } = await visitor.view.locator(part).boundingBox();
    assert.ok(y >= 0 && y + height <= 740, `${part} is at ${y}`);
  }
  await visitor.click("Cancel");
});
