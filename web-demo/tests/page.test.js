import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { deliveries } from "../dist/page/sample.js";
import { assertNear, number, read, tilewise, visit, write } from "./harness.js";

const table = write("table.csv", await deliveries(3000).text());
const OTHERS = "vehicle,day,hour,parcels,rain,minutes";

const column = (csv, place) =>
  csv
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => Number(line.split(",")[place]));

function assertRanOn(device, facts) {
  assert.equal(facts.error, undefined);
  assert.match(facts.Device, device === "gpu" ? /\(WebGPU\)$/ : /^CPU/);
  assert.equal(number(facts.Dispatches ?? "0") > 0, device === "gpu");
}

for (const device of ["gpu", "cpu"]) {
  async function arrive(t, tab) {
    const visitor = await visit(t, { hasWebGpu: device === "gpu" });
    if (device === "gpu") await visitor.use("gpu");
    await visitor.page
      .locator("#adapter")
      .getByText(device === "gpu" ? "(WebGPU)" : /no GPU.*on the CPU/)
      .waitFor();
    await visitor.open(table);
    await visitor.click(tab, "tab");
    return visitor;
  }

  test(`training on the ${device} gives the command's loss, model and predictions`, async (t) => {
    const visitor = await arrive(t, "Train");
    await visitor.view.getByLabel("Hold out").selectOption("No rows");
    await visitor.view.getByLabel("Rounds").fill("8");
    await visitor.view.getByLabel("Depth").fill("4");
    await visitor.view.getByLabel("day", { exact: true }).uncheck();
    const facts = await visitor.run("Train a model");
    assertRanOn(device, facts);

    const call = "train table.csv --target minutes --ignore day --rounds 8 --depth 4 --learning-rate 0.1";
    const expected = JSON.parse(tilewise(`${call} --model own.json --json`).stdout);
    assert.equal(await visitor.view.locator(".curve figcaption").textContent(), "Loss (rmse) after round 8");
    const legend = await visitor.view.locator(".curve .legend").textContent();
    assertNear(number(legend.match(/^Training rows: ([\d.]+)$/)[1]), expected.loss, 0.01);
    assert.match(await visitor.notes(), /no rows are held out/);
    assert.equal(await visitor.view.locator(".importances li").count(), 6);
    assert.match(await visitor.view.locator(".importances li").first().textContent(), /^east_km/);

    assert.equal((await visitor.download("Download the model")).trim(), read("own.json").trim());
    const found = column(await visitor.download("Download the predictions"), 0);
    const predicted = column(tilewise("predict model.json table.csv").stdout, 0);
    assert.equal(found.length, 3000);
    assert.deepEqual(found, predicted);
  });

  test(`a button shows that the ${device} gives the known answers`, async (t) => {
    const visitor = await arrive(t, "Train");
    await visitor.click("Check the device");
    const outcome = visitor.page.locator("#machine details");
    await outcome.locator("summary").click({ timeout: 0 });
    const report = await outcome.locator("pre").innerText();
    assert.equal(
      await outcome.locator("summary").textContent(),
      "The device gave every known answer.",
      report,
    );
    assert.match(report, device === "gpu" ? /\(WebGPU\)/ : /device +CPU/);
  });

  test(`clustering on the ${device} gives the command's tree, and the slider its other labels`, async (t) => {
    const visitor = await arrive(t, "Cluster");
    const facts = await visitor.run("Find clusters");
    assertRanOn(device, facts);
    const labels = (size) =>
      column(
        tilewise(
          `cluster table.csv --ignore ${OTHERS} --min-samples 10 --min-cluster-size ${size} --mst tree.csv`,
        ).stdout,
        0,
      );
    assert.deepEqual(column(await visitor.download("Download the labels"), 0), labels(15));
    assertNear(
      number(facts["Tree weight"]),
      column(read("tree.csv"), 2).reduce((a, b) => a + b),
      1e-6,
    );

    const canvas = visitor.view.locator("canvas");
    const picture = () =>
      canvas.evaluate((it) => new Promise((done) => requestAnimationFrame(() => done(it.toDataURL()))));
    const before = await picture();
    await visitor.view.getByRole("slider").fill("22");
    await visitor.view.getByText("at least 400 rows").waitFor();
    assert.deepEqual(column(await visitor.download("Download the labels"), 0), labels(400));
    const recoloured = await picture();
    assert.ok(recoloured !== before);

    const drag = async () => {
      await canvas.hover();
      await visitor.page.mouse.down();
      await canvas.hover({ position: { x: 30, y: 30 } });
      await visitor.page.mouse.up();
    };
    const wheel = () => canvas.dispatchEvent("wheel", { deltaY: -200 });
    for (const move of [drag, wheel, () => canvas.press("ArrowLeft"), () => visitor.click("Zoom in")]) {
      await move();
      assert.ok((await picture()) !== recoloured, String(move));
      await canvas.press("0");
      assert.ok((await picture()) === recoloured);
    }
  });

  test(`grouping on the ${device} gives the command's groups`, async (t) => {
    const visitor = await arrive(t, "Group");
    await visitor.view.getByLabel("day", { exact: true }).check();
    await visitor.view.locator("[name=column]").selectOption("parcels");
    await visitor.click("Add");
    assertRanOn(device, await visitor.run("Group the rows"));
    const expected = tilewise("group table.csv --by vehicle,day --agg count,mean:minutes,sum:parcels").stdout;
    assert.equal(await visitor.download("Download the groups"), expected);
    const counts = await visitor.view.locator("td:nth-child(3)").allTextContents();
    assert.deepEqual(counts.map(Number), column(expected, 2));
  });

  test(`a job on the ${device} can be cancelled, and another run after it`, async (t) => {
    const visitor = await arrive(t, "Train");
    await visitor.view.getByLabel("Rounds").fill("1000000");
    await visitor.view.getByLabel("Depth").fill("2");
    await visitor.click("Train a model");
    await visitor.view.getByText("after round").waitFor();
    await visitor.click("Cancel");
    await visitor.view.getByText("Cancelled.").waitFor();
    await visitor.view.getByLabel("Rounds").fill("1");
    assertRanOn(device, await visitor.run("Train a model"));
  });
}

test("a low budget makes more tiles of the same model", async (t) => {
  const visitor = await visit(t);
  await visitor.open(write("long.csv", await deliveries(50_000).text()));
  await visitor.view.getByLabel("Rounds").fill("1");
  await visitor.view.getByLabel("Depth").fill("2");
  await visitor.use("gpu");
  const whole = await visitor.run("Train a model");
  await visitor.use("gpu", "1 MiB");
  const tiled = await visitor.run("Train a model");
  assert.ok(number(tiled.Tiles) > number(whole.Tiles), JSON.stringify([whole, tiled]));
  assert.ok(number(tiled.Dispatches) > number(whole.Dispatches));
  assert.match(tiled["Peak memory"], /^([\d,]+ KiB|1\.0 MiB) of 1 MiB$/);
  assert.equal(tiled.Checksum, `${whole.Checksum}, the same as with no budget`);
});

test("a dropped file's names stay text, and its formulas are guarded", async (t) => {
  const [visitor, name] = [await visit(t), "<img src=x onerror=alert(1)>"];
  await visitor.page.evaluate((text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "dropped.csv"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  }, `${name},n\n=1+1,1\n<b>,2\n`);
  await visitor.click("Group", "tab");
  await visitor.run("Group the rows");
  assert.deepEqual(await visitor.view.locator("tr > :first-child").allTextContents(), [name, "=1+1", "<b>"]);
  assert.match(await visitor.download("Download the groups"), /\n'=1\+1,/);
});

test("the keyboard alone groups the sample", async (t) => {
  const visitor = await visit(t);
  const { page } = visitor;
  async function tabTo(text) {
    for (
      let presses = 0;
      (await page.evaluate(() => document.activeElement.textContent)) !== text;
      presses++
    ) {
      assert.ok(presses < 30, `Tab does not reach ${text}`);
      await page.keyboard.press("Tab");
    }
  }
  await tabTo("333 penguins");
  await page.keyboard.press("Enter");
  await page.getByText("333 rows").waitFor();
  await tabTo("Train");
  await page.keyboard.press("ArrowLeft");
  await tabTo("Group the rows");
  await page.keyboard.press("Enter");
  assert.equal((await visitor.outcome()).Groups, "3");
});

test("the manual's sample of JavaScript runs", async (t) => {
  const { page } = await visit(t);
  const manual = fs.readFileSync(new URL("../../docs/apps.md", import.meta.url), "utf8");
  await page.route("**/manual.js", (route) =>
    route.fulfill({ contentType: "text/javascript", body: manual.match(/```js\n(.*?)```/s)[1] }),
  );
  const [said] = await Promise.all([
    page.waitForEvent("console", (it) => it.type() === "log"),
    page.evaluate(() => import("./manual.js")),
  ]);
  assert.match(said.text(), /^application\/json 3 [23] 69 text\/csv$/);
});
