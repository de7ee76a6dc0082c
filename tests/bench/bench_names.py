"""Naming 10,000 addresses with their inlined functions and lines, cold, in a large C++ library.

The addresses are drawn evenly from .text and given in random order. We read them as a perf.data
of one sample each and write folded stacks; the peers read them as text. Each run is a new process
with the library in the page cache, and all demangle. The library is NAMES_BINARY if that is set,
else Julia's code generator (`scripts/extra-tools julia`), else gcc's smaller libasan.

Afterwards: the same addresses in a stripped copy are stored as pprof, and named from --symfs.
"""

import os
import random
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import FLAMEAGENT, REPEATS, TOOLS, WORKLOADS, Figure, Row, Usage, call, measure

ADDRESS_COUNT = 10_000


def choose_binary() -> Path:
    julia = TOOLS / "julia/lib/julia/libjulia-codegen.so"
    fallback = julia if julia.exists() else call(["gcc", "-print-file-name=libasan.so"]).strip()
    return Path(os.environ.get("NAMES_BINARY", fallback)).resolve()


def write_addresses(binary: Path, path: Path) -> None:
    text = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", call(["readelf", "-SW", binary]))
    assert text
    start, size = int(text[1], 16), int(text[2], 16)
    addresses = random.Random(1).sample(range(start, start + size), ADDRESS_COUNT)
    path.write_text("".join(f"{address:#x}\n" for address in addresses))


def with_addresses(*command: str | Path) -> list[str]:
    return ["sh", "-c", f"exec {shlex.join(map(str, command))} <addresses.txt"]


def seconds(runs: list[Usage]) -> Figure:
    return Figure([usage.cpu_seconds for usage in runs], "s")


def megabytes(runs: list[Usage]) -> Figure:
    return Figure([usage.peak_mb for usage in runs], "MB")


def run(folder: Path) -> Iterator[Row]:
    binary = choose_binary()
    write_addresses(binary, folder / "addresses.txt")
    recorder = WORKLOADS / "address_recording.py"
    call(with_addresses(sys.executable, recorder, binary, "addresses.data"), folder)

    convert = [FLAMEAGENT, "convert", "--lines", "--group-by", "none", "-o", "-", "addresses.data"]
    ours = [measure(convert, folder, folder / "ours.folded") for _ in range(REPEATS)]
    assert "_[i]" in (folder / "ours.folded").read_text(), f"{binary} has no inlined functions"
    peers = {
        tool: [measure(with_addresses(tool, "-Cif", "-e", binary), folder) for _ in range(repeats)]
        for tool, repeats in (("llvm-symbolizer", REPEATS), ("addr2line", 1))
        if shutil.which(tool)
    }
    what = f"{ADDRESS_COUNT:,} addresses in {binary.name} ({binary.stat().st_size / 1e6:.0f} MB)"
    factors = {"llvm-symbolizer": 1, "addr2line": 3}
    yield Row(
        f"CPU to name {what}",
        seconds(ours),
        {tool: seconds(runs) for tool, runs in peers.items()},
        "as fast as llvm-symbolizer, 3 times as fast as addr2line",
        all(
            tool in peers and seconds(ours).median * factor <= seconds(peers[tool]).median
            for tool, factor in factors.items()
        ),
    )
    yield Row(
        f"peak memory to name {what}",
        megabytes(ours),
        {tool: megabytes(runs) for tool, runs in peers.items()},
        "at most 60 MB",
        megabytes(ours).median <= 60,
    )

    call(["strip", "-o", "stripped.so", binary], folder)
    call(with_addresses(sys.executable, recorder, "stripped.so", "stripped.data"), folder)
    call([FLAMEAGENT, "convert", "-o", "stripped.pb.gz", "stripped.data"], folder)
    whole = Path(f"{folder}/root{folder.resolve()}/stripped.so")
    whole.parent.mkdir(parents=True)
    shutil.copy(binary, whole)
    late = [*convert[:-1], "--symfs", "root", "stripped.pb.gz"]
    later = seconds([measure(late, folder, folder / "late.folded") for _ in range(REPEATS)])
    assert "_[i]" in (folder / "late.folded").read_text(), "nothing was named afterwards"
    symbolizer = seconds(peers["llvm-symbolizer"]) if "llvm-symbolizer" in peers else None
    yield Row(
        f"CPU to name afterwards, in a stored profile of its stripped copy, {what}",
        later,
        {"llvm-symbolizer": symbolizer} if symbolizer else {},
        "as fast as llvm-symbolizer",
        bool(symbolizer) and later.median <= symbolizer.median,
    )
