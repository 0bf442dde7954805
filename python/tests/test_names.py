"""Every name, flag and parameter that the manual shows exists. That is what a release keeps."""

import importlib
import inspect
import re
import subprocess

import pytest
import tilewise
import tilewise.dask
from conftest import BUILT, ROOT
from tilewise._aliases import BOOSTING, CLUSTERING

#: These describe the inside, or how to measure it.
FOR_CONTRIBUTORS = {
    f"{it}.md" for it in "architecture benchmarks failures performance testing".split()
}
PAGES = [it for it in sorted(ROOT.glob("docs/*.md")) if it.name not in FOR_CONTRIBUTORS]
#: The headings of columns that list another library's names.
FOREIGN_COLUMNS = {"XGBoost", "LightGBM", "CatBoost", "there", "not there", "spellings"}
#: Names of other programs, and sample values, that stand in a sentence.
FOREIGN = set(
    """
    PORT TMPDIR WGPU_BACKEND metal dx12 zenity _async ArrayView2 f16 float16 float32 float64
    LocalCluster check_estimator hdbscan_model calculate_probabilities __index_level_0__ sep
    ValueError MemoryError spawn forkserver tall city Total FR Int32 Int64 ams cross_entropy_lambda
    PairLogitPairwise umap_model
    """.split()
)


def rust_sources():
    return [it.read_text() for it in ROOT.glob("src/**/*.rs") if it.name != "internals.rs"]


def rust_names():
    """Public items, fields and variants, and for a type's member also `Type::member`."""
    names = set()
    for text in rust_sources():
        text = text.partition("#[cfg(test)]")[0]
        names |= set(
            re.findall(
                r"^pub (?:async |const )?(?:fn|struct|enum|trait|type|mod) (\w+)", text, re.M
            )
        )
        blocks = r"^(?:impl(?:<.*?>)?|pub (struct|enum|trait)) (\w+)[^{;]*\{$(.*?)^\}"
        for kind, owner, body in re.findall(blocks, text, re.M | re.S):
            member = {"enum": r"^    ([A-Z]\w*)", "trait": r"^    fn (\w+)"}.get(kind)
            members = re.findall(
                member or r"^    pub (?:async )?(?:const )?(?:fn )?(\w+)", body, re.M
            )
            for setters in re.findall(r"^    setters! \{(.*?)^    \}", body, re.M | re.S):
                members += re.findall(r"^        (\w+):", setters, re.M)
            names |= {name for it in members for name in (it, f"{owner}::{it}")}
    return names


def python_names():
    names = set()
    for vocabulary in (BOOSTING, CLUSTERING):
        aliases = " ".join([*vocabulary.names.values(), vocabulary.without_effect]).split()
        names |= {*vocabulary.names, *vocabulary.converted, *aliases}
    for library in ("xgboost", "lightgbm", "catboost"):
        names |= set(importlib.import_module(f"tilewise.{library}._parameters").RULES._entries)
    for module in (tilewise, tilewise.dask):
        for name in module.__all__:
            owner = getattr(module, name)
            hints = [getattr(it, "__annotations__", {}) for it in getattr(owner, "__mro__", [])]
            members = [*dir(owner), *(it for own in hints for it in own)] if hints else []
            members = [it for it in members if not it.startswith("_")]
            names |= {name, *members, *(f"{name}::{it}" for it in members)}
            for it in [owner, *(getattr(owner, it, None) for it in ["__init__", *members])]:
                names |= set(inspect.signature(it).parameters) if inspect.isfunction(it) else set()
    return names


def values():
    """What the programs spell out: choices, columns, and the fields of files and of JavaScript."""
    python = [it.read_text() for it in ROOT.glob("python/tilewise/**/*.py")]
    rust = [re.sub(r"//.*", "", it) for it in rust_sources()]
    strings = re.findall(r'"([^"\n]*)"', "\n".join([*python, *rust]))
    stored = re.findall(r"Serialize[^{]*\{(.*?)^\}", "\n".join(rust), re.M | re.S)
    stored += [re.sub(r"\B([A-Z])", r"_\1", it).lower() for it in stored]
    script = [(ROOT / "web-demo/src" / it).read_text() for it in ("tilewise.ts", "types.ts")]
    return set(re.findall(r"\w+", " ".join([*strings, *stored, *script])))


def flags():
    def help_of(*command):
        return subprocess.check_output([BUILT / "tilewise", *command, "--help"], text=True)

    commands = re.findall(r"^  (?!help)([a-z]+) ", help_of().partition("Options:")[0], re.M)
    options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", "\n".join(map(help_of, commands)), re.M)
    return {*commands, *options}


def shown(page):
    """The code in its sentences and tables, and its summary of the commands."""
    text = page.read_text()
    yield from re.findall(r"^tilewise .*", text, re.M)
    headings = []
    for line in re.sub(r"^```.*?^```", "", text, flags=re.M | re.S).splitlines():
        cells = [it.strip() for it in re.split(r"(?<!\\)\|", line)] if line.startswith("|") else []
        headings = cells and (headings or cells)
        own = [it for it, head in zip(cells, headings, strict=True) if head not in FOREIGN_COLUMNS]
        yield from re.findall(r"`([^`]+)`", " ".join(own) if cells else line)


def unknown(code, known):
    """Its flags, and the name that it starts with if it is a name, a call or a setting."""
    if not code.startswith(("cargo ", "pip ", "npm ")):
        yield from (
            it for it in re.findall(r"(?<!\S)--[\w-]+", code.replace("[", " ")) if it not in known
        )
    if match := re.fullmatch(r"\.?([A-Za-z_]\w*(?:(?:::|\.)\w+)*)([(=].*)?", code):
        parts = [it for it in re.split(r"::|\.", match[1]) if it != "tilewise"]
        is_member = len(parts) > 1 and parts[-2][0].isupper()
        is_file = parts[-1:] in (["js"], ["parquet"], ["json"], ["wgsl"])
        wanted = ["::".join(parts[-2:])] if is_member else [] if is_file else parts[-1:]
        # Capitals stand for what the user fills in, as in `p_CLASS`.
        wanted = [re.sub(r"_[A-Z\d][A-Z\d_]*$", "", it) if it[0].islower() else it for it in wanted]
        yield from (it for it in wanted if not {it, f"{it}_"} & known)


@pytest.fixture(scope="module")
def known():
    return rust_names() | python_names() | values() | flags() | FOREIGN


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda it: it.name)
def test_what_the_manual_shows_exists(page, known):
    assert [it for code in shown(page) for it in unknown(code, known)] == []


def test_a_name_that_is_gone_is_noticed(known):
    gone = ["Booster::deepness", "Model::depth", "tilewise.Clasifier", "n_estimator=3", "--round 3"]
    assert all(list(unknown(it, known)) for it in gone)
    assert not any(list(unknown(it, known)) for it in ["Booster::depth", "Model.load", "--rounds"])
