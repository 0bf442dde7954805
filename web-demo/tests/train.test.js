import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { deliveries } from "../dist/page/sample.js";
import {
  PENGUINS,
  assertNear,
  factsIn,
  mean,
  number,
  read,
  records,
  tilewise,
  visit,
  write,
} from "./harness.js";

const [header, ...lines] = (await deliveries(3500).text()).trim().split("\n");
const csv = (rows) => [header, ...rows, ""].join("\n");
const [table, later] = [
  write("table.csv", csv(lines.slice(0, 3000))),
  write("later.csv", csv(lines.slice(3000))),
];

const rmse = (rows, guess) => Math.sqrt(mean(rows.map((it) => (guess(it) - it.minutes) ** 2)));
const joined = (left, right) => records(left).map((it, row) => ({ ...it, ...right[row] }));
const factLike = (facts, pattern) => number(Object.entries(facts).find(([name]) => pattern.test(name))[1]);

async function score(visitor, path) {
  const [chooser] = await Promise.all([
    visitor.page.waitForEvent("filechooser"),
    visitor.click("Score a second file"),
  ]);
  await chooser.setFiles(path);
  const root = visitor.view.locator(".second-file");
  await root.locator(".running").waitFor({ state: "hidden" });
  return { ...(await factsIn(root.locator(".score:visible"))), text: await root.innerText() };
}

test("held-out rows judge a model of the others beside their mean, and so does a second file", async (t) => {
  const visitor = await visit(t, { hasWebGpu: false });
  await visitor.open(table);
  await visitor.view.getByLabel("Rounds").fill("20");
  const facts = await visitor.run("Train a model");
  const rows = joined(read("table.csv"), records(await visitor.download("Download the predictions")));
  const [seen, unseen] = ["false", "true"].map((side) => rows.filter((it) => it.held_out === side));
  assert.deepEqual([seen.length, unseen.length, facts["Training rows"]], [2400, 600, "2,400"]);

  write("seen.csv", csv(lines.filter((_, row) => rows[row]?.held_out === "false")));
  const call = "train seen.csv --target minutes --rounds 20 --depth 6 --learning-rate 0.1 --model own.json";
  tilewise(call);
  assert.equal((await visitor.download("Download the model")).trim(), read("own.json").trim());

  const [guess, predicted] = [mean(seen.map((it) => Number(it.minutes))), (it) => it.prediction];
  assertNear(number(facts["Error (RMSE) on 600 held-out rows"]), rmse(unseen, predicted), 1e-3);
  assertNear(
    factLike(facts, /^Baseline: always the mean/),
    rmse(unseen, () => guess),
    1e-3,
  );
  for (const [curve, part] of [
    [".training", seen],
    [".held-out", unseen],
  ]) {
    const points = await visitor.view.locator(`polyline${curve}`).getAttribute("points");
    assert.equal(new Set(points.split(" ")).size, 20);
    const legend = await visitor.view.locator(`.legend ${curve}`).textContent();
    assertNear(number(legend.split(": ")[1]), rmse(part, predicted), 1e-3);
  }

  const scored = await score(visitor, later);
  const expected = tilewise("predict own.json later.csv").stdout;
  assert.equal(await visitor.download("Download its predictions"), expected);
  const others = joined(read("later.csv"), records(expected));
  assertNear(number(scored["Error (RMSE) on 500 rows"]), rmse(others, predicted), 1e-3);
  assertNear(
    factLike(scored, /^Baseline/),
    rmse(others, () => guess),
    1e-3,
  );

  const bare = await score(visitor, write("bare.csv", read("later.csv").replace(/,[^,\n]*$/gm, "")));
  assert.match(bare.text, /500 rows of bare\.csv\s+bare\.csv has no column "minutes"/);
  assert.equal(await visitor.download("Download its predictions"), expected);
  assert.match(
    (await score(visitor, write("other.csv", "a,b\n1,2\n"))).text,
    /error: other\.csv has no column/,
  );
});

test("a model that has learned its rows by heart is shown to be no better than a guess", async (t) => {
  const visitor = await visit(t, { hasWebGpu: false });
  await visitor.open(table);
  // A delivery's place says nothing about its parcels.
  await visitor.view.getByLabel(/^Target/).selectOption("parcels");
  await visitor.view.getByLabel("Predict").selectOption("A number");
  await visitor.tickOnly("features", ["east_km", "north_km"]);
  await visitor.view.getByLabel("Depth").fill("12");
  const facts = await visitor.run("Train a model");
  assert.ok(factLike(facts, /^Error/) > factLike(facts, /^Baseline/));
  assert.match(
    await visitor.notes(),
    /no better than the baseline\n.*least after round \d+, and later rounds overfit/,
  );
});

test("rows with no target can be left out, and accuracy stands beside the commonest class's", async (t) => {
  const visitor = await visit(t, { hasWebGpu: false });
  await visitor.open(PENGUINS);
  await visitor.view.getByLabel(/^Target/).selectOption("sex");
  const { error } = await visitor.run("Train a model");
  assert.match(error, /line 5: the target "sex" is missing in 11 row.*"Leave out rows with no target"/);
  await visitor.view.getByLabel("Leave out rows with no target").check();
  const facts = await visitor.run("Train a model");
  assert.match(await visitor.notes(), /11 row\(s\) with no "sex" are left out/);

  const predictions = records(await visitor.download("Download the predictions"));
  const unseen = joined(fs.readFileSync(PENGUINS, "utf8"), predictions).filter(
    (it) => it.held_out === "true",
  );
  assert.equal(unseen.length + number(facts["Training rows"]), 333);
  const accuracy = (guess) => `${(100 * mean(unseen.map((it) => Number(it.sex === guess(it))))).toFixed(1)}%`;
  assert.equal(
    facts["Accuracy on 67 held-out rows"],
    accuracy((it) => it.prediction),
  );
  assert.equal(
    facts['Baseline: always "male"'],
    accuracy(() => "male"),
  );
});

test("the visitor chooses a number or a class, and a result names its target until it is old", async (t) => {
  const visitor = await visit(t, { hasWebGpu: false });
  const { view } = visitor;
  await visitor.open(table);
  await view.getByLabel("Rounds").fill("3");
  const run = async (target, kind) => {
    await view.getByLabel(/^Target/).selectOption(target);
    await view.getByLabel("Predict").selectOption(kind);
    return visitor.run("Train a model");
  };
  assert.match((await run("day", "A number")).error, /"day" holds text.*set "Predict" to "A class"/);
  assert.match((await run("east_km", "A class")).error, /too many for classes/);
  assert.equal((await run("hour", "A class")).Predicts, "One of 15 classes");
  assert.equal((await run("hour", "A number")).Predicts, "A number");

  const [title, old] = [view.getByRole("heading", { level: 3 }), view.getByText("This result is old")];
  assert.ok(await old.isHidden());
  await view.getByLabel(/^Target/).selectOption("rain");
  assert.ok(await old.isVisible());
  assert.equal(await title.textContent(), "Predicting “hour” in table.csv");
  await view.getByLabel(/^Target/).selectOption("hour");
  assert.ok(await old.isHidden());
  await visitor.click("None of the features");
  assert.ok(await old.isVisible());
  assert.match((await visitor.run("Train a model")).error, /tick at least one feature/);
  await visitor.click("All features");
  await visitor.run("Train a model");
  assert.equal(await view.locator(".importances li").count(), 7);
  assert.ok(await old.isHidden());

  await visitor.page.getByText("How the file is read").click();
  await visitor.page.getByLabel("Blank rows").selectOption("Skip");
  await visitor.readingEnds();
  assert.ok(await old.isVisible());
});
