"""How fast perf text and V8 logs are read, and how that grows with the input.

perf records a recursive C program, and node profiles itself on a script. We convert each result to
folded stacks: the perf text beside the `perf script` that writes it, and the log beside
`node --prof-process`. For growth, each input's samples are repeated ten times over.
"""

from collections.abc import Iterator
from pathlib import Path

from harness import (
    FLAMEAGENT,
    PERF_RECORD,
    PERF_SCRIPT,
    REPEATS,
    WORKLOADS,
    Command,
    Figure,
    Row,
    call,
    measure,
    repeat,
    wall_time,
)

PERF_SPEEDUP = 7
V8_SPEEDUP = 20
GROWTH = 10
MOST_TIME_GROWTH = 11
MOST_MEMORY_GROWTH = 1.2


def convert(path: Path) -> Command:
    return [FLAMEAGENT, "convert", "-q", "-o", "-", path]


def speed_row(what: str, path: Path, peer_name: str, peer: Figure, speedup: int) -> Row:
    ours = wall_time(convert(path), path.parent)
    megabytes = path.stat().st_size / 1e6
    return Row(
        f"{what}, {megabytes:.0f} MB ({megabytes / ours.median:,.0f} MB/s)",
        ours,
        {peer_name: peer},
        f"{speedup} times as fast as {peer_name}",
        ours.median * speedup <= peer.median,
    )


def growth_rows(what: str, path: Path, samples: bytes) -> Iterator[Row]:
    larger = path.with_suffix(".larger")
    with larger.open("wb") as out:
        out.write(path.read_bytes())
        for _ in range(GROWTH - 1):
            out.write(samples)
    pairs = [
        (measure(convert(path), path.parent), measure(convert(larger), path.parent))
        for _ in range(REPEATS)
    ]
    larger.unlink()

    time = Figure([large.cpu_seconds / small.cpu_seconds for small, large in pairs], "times")
    memory = Figure([large.peak_mb / small.peak_mb for small, large in pairs], "times")
    for name, figure, most in (
        ("CPU time", time, MOST_TIME_GROWTH),
        ("memory", memory, MOST_MEMORY_GROWTH),
    ):
        title = f"{what} to folded: growth of {name} with {GROWTH} times the samples"
        yield Row(title, figure, {}, f"at most {most} times", figure.median <= most)


def perf_text_rows(folder: Path) -> Iterator[Row]:
    text = folder / "perf.txt"
    call(["cc", "-O1", "-fno-omit-frame-pointer", "-o", "kiln", WORKLOADS / "kiln.c"], folder)
    call([*PERF_RECORD, "-g", "-F", 10000, "-o", "perf.data", "./kiln", 5000], folder)
    peer = repeat(lambda: measure([*PERF_SCRIPT, "-i", "perf.data"], folder, text).seconds, "s")
    yield speed_row(
        "perf text to folded", text, "perf script writing that text", peer, PERF_SPEEDUP
    )
    yield from growth_rows("perf text", text, text.read_bytes())


def v8_log_rows(folder: Path) -> Iterator[Row]:
    log = folder / "v8.log"
    flags = ["--prof", "--prof-sampling-interval=100", "--no-logfile-per-isolate"]
    call(["node", *flags, f"--logfile={log}", WORKLOADS / "kiln.js", 5000], folder)
    peer = wall_time(["node", "--prof-process", log], folder)
    yield speed_row("V8 log to folded", log, "node --prof-process", peer, V8_SPEEDUP)
    lines = log.read_bytes().splitlines(keepends=True)
    ticks = b"".join(line for line in lines if line.startswith(b"tick,"))
    yield from growth_rows("V8 log", log, ticks)


def run(folder: Path) -> Iterator[Row]:
    yield from perf_text_rows(folder)
    yield from v8_log_rows(folder)
