"""Runs every sample and command of the manual.

Commands that build or install are run only if TILEWISE_SLOW is set; `scripts/test-release` sets it.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import BUILT, ROOT, shop

BLOCKS = [
    (page.relative_to(ROOT).as_posix(), language, code)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
]
COMMANDS = [
    re.sub(r"\s+#.*", "", line)
    for _, language, code in BLOCKS
    if language == "sh"
    for line in code.splitlines()
]
#: Where a command starts so, the program is one that the tests have built already.
PROGRAMS = {
    "tilewise ": "tilewise ",
    "cargo run --release -- ": "tilewise ",
    "cargo run --release --example ": "examples/",
}
#: What makes each benchmark small enough for a software adapter.
SMALL = {
    "bench boost": "--rows 3000 --rounds 1 --repeats 1",
    "bench hash": "--rows 100000",
    "bench cluster": "--rows 3000 --repeats 1",
    "bench csv": "--size 2MB",
    "bench scaling": "--rows 10000",
    "bench kernels": "--test",
    "bench failures": "--small",
    "benches/accuracy.py": "--queries 40",
    "benches/boosting.py": "small --scale 0.05 --repeats 1 --peers",
    "benches/first_second.py": "--rows 1000 --repeats 1",
    "benches/maps.py": "--rows 2000",
    "benches/host_memory.py": "--rows 20000",
    "benches/neighbors.py": "--rows 4000 --repeats 1",
    "benches/spilled.py": "--times 1",
    "benches/sparse_table.py": "--rows 2000 --columns 500 --draws 5 --rounds 2",
    "benches/streamed.py": "--rows 30000 --depth 4 --rounds 3 --repeats 1",
    "benches/tables.py": "--rows 20000 --many 500 --repeats 1",
    "benches/traffic.py": "--rows 3000 --workers 2",
}
#: What needs CUDA or the real data, or would clash with a small size, and what takes its place.
STAND_INS = {
    "--xgboost 2.7GB 2.4GB 2GB 1GB 512MB 256MB": "4MB",
    "--peers cuda cpu": "--peers cpu",
    "accuracy.py FOLDER": "accuracy.py",
    "islands --rows 300000": "islands",
    r"neighbors.py(?!.*cpu)": "neighbors.py --alone",
}
QUICK = [it for it in COMMANDS if it.startswith(tuple(PROGRAMS))]
# The README's first command also runs as it is written. The two test scripts run this file.
SLOW = [it for it in COMMANDS if it not in [*QUICK[1:], "scripts/test", "scripts/test-python"]]


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples/data", tmp_path / "examples/data")
    (tmp_path / "sales").mkdir()
    for part in range(2):
        table, price = shop(100, seed=part)
        table.assign(price=price).to_parquet(tmp_path / f"sales/{part}.parquet")
    return tmp_path


def test_the_other_samples_have_their_own_tests():
    testers = {"rust": "src/lib.rs", "js": "web-demo/tests/page.test.js"}
    for page, language, _ in BLOCKS:
        if language not in ("sh", "python", "text"):
            assert page in (ROOT / testers[language]).read_text()


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
            ]


@pytest.mark.parametrize(
    "code", [pytest.param(code, id=page) for page, language, code in BLOCKS if language == "python"]
)
def test_a_python_sample(code, folder, script):
    script(code)


@pytest.mark.parametrize("command", QUICK)
def test_a_command(command, folder):
    start = next(it for it in PROGRAMS if command.startswith(it))
    program, *arguments = shlex.split(PROGRAMS[start] + command.removeprefix(start))
    done = subprocess.run([BUILT / program, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout + done.stderr, done.stderr


def test_every_benchmark_has_a_small_size_and_every_stand_in_a_command():
    for command in SLOW:
        if "bench" in command and "chart.py" not in command:
            assert any(name in command for name in SMALL), command
    for pattern in [*SMALL, *STAND_INS]:
        assert any(re.search(pattern, it) for it in SLOW), pattern


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """A clone, and an environment in which installing touches nothing else."""
    top = tmp_path_factory.mktemp("manual")
    subprocess.run(["git", "clone", "-q", ROOT, top / "clone"], check=True)
    if built := os.environ.get("CARGO_TARGET_DIR"):
        (top / "clone/target").symlink_to(built)
    subprocess.run([sys.executable, "-m", "venv", top / "venv"], check=True)
    own = {"PATH": f"{top}/venv/bin:{os.environ['PATH']}", "CARGO_INSTALL_ROOT": str(top)}
    return top / "clone", os.environ | own | {"PYTHONPATH": ""}


@pytest.mark.skipif("TILEWISE_SLOW" not in os.environ, reason="it builds or installs")
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("command", SLOW)
def test_a_slow_command(command, copy):
    for pattern, stand_in in STAND_INS.items():
        command = re.sub(pattern, stand_in, command)
    small = next((it for name, it in SMALL.items() if name in command), "")
    small = "" if command.endswith(small) else small
    if small and command.startswith("cargo bench") and " -- " not in command:
        small = f"-- {small}"
    has_window = "tilewise-desktop" in command and "--example" not in command
    if has_window:
        # It is built, and must then stay open until it is ended.
        build = command.replace("cargo run", "cargo build").partition(" -- ")[0]
        command = f"{build} && {{ xvfb-run -a timeout 10 {command}; [ $? = 124 ]; }}"
    subprocess.run(f"{command} {small}", shell=True, cwd=copy[0], env=copy[1], check=True)
