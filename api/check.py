"""Compares the public surface with the records beside this file: Rust, the command, and Python.

A recorded line that no longer holds is a break. `--record` adds new lines, and removes none.
"""

import inspect
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import tilewise
import tilewise.dask
from tilewise import _aliases

HERE = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target"))


def output(*command: str | Path, **environment: str) -> str:
    env = os.environ | environment
    return subprocess.check_output(command, cwd=HERE.parent, env=env, text=True)


def rust() -> Iterator[str]:
    flags = "--locked -q --lib --features wgpu-31 -- -Z unstable-options --output-format json"
    output("cargo", "rustdoc", *flags.split(), RUSTDOC=str(HERE / "rustdoc"))
    items = output(*"cargo run --locked -q -p tilewise-api".split(), TARGET / "doc/tilewise.json")
    # These follow from private fields, and no program can rely on them or name them.
    yield from (it for it in items.splitlines() if not re.search("Freeze|UnsafeUnpin| !", it))


def command() -> Iterator[str]:
    program = TARGET / "debug/tilewise"
    listing = output(program, "--help").partition("Commands:")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\w+)", listing, re.M):
        text = "" if name == "help" else output(program, name, "-h")
        yield name
        flag = r"^ +((?:-\w, )?--[\w-]+|-\w\b)( [<\[])?"
        for spellings, value in re.findall(flag, text, re.M):
            yield from (f"{name} {it}{' VALUE' if value else ''}" for it in spellings.split(", "))


def signature(name: str, function: object) -> Iterator[str]:
    yield name
    if not callable(function) or isinstance(function, type) and issubclass(function, Exception):
        return
    for place, it in enumerate(inspect.signature(function).parameters.values()):
        where = f" at {place}" if it.kind == it.POSITIONAL_OR_KEYWORD else ""
        default = "" if it.default is it.empty else f" = {it.default!r}"
        if it.name != "self":
            yield f"{name}({'**' if it.kind == it.VAR_KEYWORD else it.name}{where}{default})"


def python() -> Iterator[str]:
    for module in (tilewise, tilewise.dask):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from signature(path, item)
            own = [
                it for it in getattr(item, "__mro__", []) if it.__module__.startswith("tilewise")
            ]
            for member in {member for it in own for member in vars(it)}:
                if not re.fullmatch(r"_.*|set_\w+_request", member):
                    yield from signature(f"{path}.{member}", getattr(item, member))
    for family, words in [("boosting", _aliases.BOOSTING), ("clustering", _aliases.CLUSTERING)]:
        names = [*words.names, *words.names.values(), *words.converted, words.without_effect]
        yield from (f"a parameter of {family}: {it}" for it in " ".join(names).split())


def main() -> int:
    status = 0
    for surface in (rust, command, python):
        record = HERE / f"{surface.__name__}.txt"
        recorded, found = set(record.read_text().splitlines()), set(surface())
        if "--record" in sys.argv:
            recorded |= found
            record.write_text("".join(f"{line}\n" for line in sorted(recorded)))
        faults = [f"breaks programs: {it}" for it in sorted(recorded - found)]
        faults += [f"is new, and needs --record: {it}" for it in sorted(found - recorded)]
        print(f"{record.name}: {len(found)} lines", *faults, sep="\n  ")
        status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main())
