"""Drives the built page on Firefox's WebGPU. The argument is a `tilewise` to compare with."""

import functools
import http.server
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

DIST = Path(__file__).parents[1] / "dist"
PREFERENCES = {"dom.webgpu.enabled": True, "gfx.webgpu.ignore-blocklist": True}
PATIENCE = 900
JOBS = """
const done = arguments[0];
import(new URL("tilewise.js", location.href)).then(async ({ check, cluster, group, train }) => {
  const table = { file: new File([await (await fetch("penguins.csv")).blob()], "penguins.csv") };
  const on = { device: "gpu" };
  const { model } = await train(table, { target: "species", rounds: 10 }, on);
  const { csv } = await group(table, { by: ["island"], aggregates: ["mean:bill_depth_mm"] }, on);
  const columns = ["flipper_length_mm", "body_mass_g", "year"];
  const tree = await cluster(table, { columns, minClusterSize: 15 }, on);
  const files = await Promise.all([model, csv, await tree.csv()].map((it) => it.text()));
  // The command does not write the coordinates.
  files[2] = files[2].replace(/^((?:[^,\\n]*,){2}[^,\\n]*),.*$/gm, "$1");
  done(JSON.parse(JSON.stringify({ ...(await check(on)), files })));
}).catch((error) => done({ report: String(error) }));
"""
#: Between whole numbers, distances are the same on every device.
NOT_WHOLE = "species,island,sex,bill_length_mm,bill_depth_mm"
COMMANDS = [
    "train --target species --rounds 10 --model",
    "group --by island --agg mean:bill_depth_mm --output",
    f"cluster --ignore {NOT_WHOLE} --min-cluster-size 15 --output",
]


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def written_by(command, folder):
    job, *options = command.split()
    line = [sys.argv[1], job, DIST / "penguins.csv", *options, folder / "file", "--device", "cpu"]
    subprocess.run([*line, "--quiet"], check=True)
    return (folder / "file").read_text()


def visit(firefox, url, folder):
    firefox.navigate(url)
    firefox.find_element(By.CSS_SELECTOR, "#device [value=gpu]").click()
    Wait(firefox, PATIENCE).until(lambda it: "(WebGPU)." in it.find_element(By.ID, "adapter").text)
    firefox.find_element(By.ID, "penguins").click()
    button = firefox.find_element(By.CSS_SELECTOR, "#train .primary")
    Wait(firefox, PATIENCE).until(lambda _: button.is_displayed() and button.is_enabled())
    button.click()
    facts = firefox.find_element(By.CSS_SELECTOR, "#train .facts")
    error = firefox.find_element(By.CSS_SELECTOR, "#train .error")
    Wait(firefox, PATIENCE).until(lambda _: facts.text or error.text)
    assert "(WebGPU)" in facts.text, error.text

    firefox.timeout.script = PATIENCE
    found = firefox.execute_async_script(JOBS, sandbox=None)
    print(found["report"])
    assert found.get("holds") and "(WebGPU)" in found["report"]
    for command, content in zip(COMMANDS, found["files"], strict=True):
        assert content.strip() == written_by(command, folder).strip(), command


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Files, directory=DIST))
threading.Thread(target=server.serve_forever, daemon=True).start()
with tempfile.TemporaryDirectory() as scratch:
    options = {
        "headless": True,
        "prefs": PREFERENCES,
        "workspace": scratch,
        "gecko_log": f"{scratch}/log",
    }
    browser = Marionette(bin=shutil.which("firefox-esr"), socket_timeout=PATIENCE, **options)
    try:
        print("Firefox", browser.start_session()["browserVersion"])
        visit(browser, f"http://localhost:{server.server_port}/", Path(scratch))
    finally:
        browser.cleanup()
