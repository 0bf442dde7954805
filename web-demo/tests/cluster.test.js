import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { PENGUINS, factsIn, mean, number, records, tilewise, visit, write } from "./harness.js";

const penguins = records(fs.readFileSync(PENGUINS, "utf8"));
const MEASURES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"];

async function arrive(t, columns, options = {}) {
  const visitor = await visit(t, { hasWebGpu: false, viewport: { width: 1280, height: 1100 }, ...options });
  await visitor.open(PENGUINS);
  await visitor.click("Cluster", "tab");
  await visitor.tickOnly("coordinates", columns);
  return visitor;
}

/** Where on the page a value lies, going by the first and the last label of an axis. */
async function scaleOf(visitor, axis, start, length) {
  const labels = visitor.view.locator(`${axis} span`);
  await labels.nth(1).waitFor();
  const [first, last] = await Promise.all(
    [labels.first(), labels.last()].map(async (label) => {
      const box = await label.boundingBox();
      return { value: number(await label.textContent()), at: box[start] + box[length] / 2 };
    }),
  );
  return (value) => first.at + ((value - first.value) / (last.value - first.value)) * (last.at - first.at);
}

test("a dominant column is named, and standardised columns give the clusters of their z-scores", async (t) => {
  const columns = ["bill_depth_mm", "body_mass_g"];
  const visitor = await arrive(t, columns);
  await visitor.run("Find clusters");
  const warning = visitor.view.locator(".warning");
  assert.match(
    await warning.innerText(),
    /"body_mass_g" has at least 99% of the variance.*"Standardise the columns"/,
  );
  await visitor.view.getByLabel("Standardise the columns").check();
  assert.ok(await visitor.view.getByText("This result is old").isVisible());
  await visitor.run("Find clusters");
  assert.ok(await warning.isHidden());

  const whole = penguins.filter((it) => it.body_mass_g !== "NA");
  const scores = columns.map((name) => {
    const centre = mean(whole.map((it) => Number(it[name])));
    const deviation = Math.sqrt(mean(whole.map((it) => (it[name] - centre) ** 2)));
    return penguins.map((it) => (it[name] - centre) / deviation);
  });
  write(
    "scores.csv",
    ["a,b", ...penguins.map((_, row) => `${scores[0][row]},${scores[1][row]}`), ""].join("\n"),
  );
  const expected = records(tilewise("cluster scores.csv --min-samples 10 --min-cluster-size 15").stdout);
  const found = records(await visitor.download("Download the labels"));
  assert.deepEqual(
    found.map((it) => it.cluster),
    expected.map((it) => it.cluster),
  );
  for (const name of columns) {
    assert.deepEqual(
      found.map((it) => Number(it[name] || NaN)),
      penguins.map((it) => Number(it[name])),
    );
  }

  const size = (label) => found.filter((it) => it.cluster === label).length;
  assert.deepEqual((await visitor.view.locator(".legend li").allTextContents()).sort(), [
    `Cluster 0: ${size("0")}`,
    `Cluster 1: ${size("1")}`,
    `Noise: ${size("-1")}`,
  ]);
});

for (const hasTouch of [false, true]) {
  test(`the axes' values lead a ${hasTouch ? "finger" : "pointer"} to a row, whose values are shown`, async (t) => {
    const visitor = await arrive(t, ["bill_depth_mm", "body_mass_g"], { hasTouch });
    await visitor.run("Find clusters");
    const x = await scaleOf(visitor, ".across", "x", "width");
    const y = await scaleOf(visitor, ".upward", "y", "height");
    // Though one column dominates, the other spreads over the plot.
    assert.ok(x(21.5) - x(13.1) > 0.8 * (await visitor.view.locator("canvas").boundingBox()).width);

    const row = penguins.findIndex((it) => it.body_mass_g === "6300");
    const at = [x(penguins[row].bill_depth_mm), y(6300)];
    await (hasTouch ? visitor.page.touchscreen.tap(...at) : visitor.page.mouse.move(...at));
    const tip = visitor.view.locator(".tip");
    await tip.waitFor();
    const { [`Row ${row + 1}`]: cluster, ...cells } = await factsIn(tip);
    assert.deepEqual(cells, penguins[row]);
    const label = records(await visitor.download("Download the labels"))[row].cluster;
    assert.equal(cluster, label === "-1" ? "Noise" : `Cluster ${label}`);
    assert.ok(await tip.isHidden());
  });
}

test("many columns lie on the command's UMAP map, which the download has", async (t) => {
  const visitor = await arrive(t, MEASURES);
  const whole = penguins.filter((it) => it.body_mass_g !== "NA");
  await visitor.open(
    write("whole.csv", [MEASURES, ...whole.map((it) => MEASURES.map((name) => it[name])), ""].join("\n")),
  );
  await visitor.click("All coordinates");
  await visitor.run("Find clusters");
  assert.ok(await visitor.view.getByText("This is a UMAP map").isVisible());
  const found = records(await visitor.download("Download the labels"));
  assert.deepEqual(Object.keys(found[0]), [
    "cluster",
    "probability",
    "outlier_score",
    ...MEASURES,
    "map_x",
    "map_y",
  ]);
  const expected = records(tilewise("embed whole.csv").stdout).map((it) =>
    Object.values(it).map(Math.fround),
  );
  assert.deepEqual(
    found.map((it) => [it.map_x, it.map_y].map(Math.fround)),
    expected,
  );
});

test("too few rows for the neighbours are refused by that control's name, and fewer neighbours do", async (t) => {
  const visitor = await arrive(t, []);
  assert.match((await visitor.run("Find clusters")).error, /tick at least one column/);
  await visitor.open(write("three.csv", "a,b,c\n1,2,3\n2,5,1\n7,7,7\n"));
  await visitor.click("All coordinates");
  assert.match((await visitor.run("Find clusters")).error, /^error: "Neighbours" is 10, but/);
  await visitor.view.getByLabel("Neighbours").fill("2");
  await visitor.run("Find clusters");
  assert.deepEqual(await visitor.view.locator(".legend li").allTextContents(), ["Noise: 3"]);
});
