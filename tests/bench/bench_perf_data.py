"""perf.data to an SVG, beside `perf report` and `samply import`, and at ten times the samples.

The input is a real recording with call chains: about 148,000 samples of a program with 1,024
different stacks, each some 45 frames deep. Times are wall times of whole commands, with the file in
the page cache. The tenfold input repeats its samples at later times, so its distinct stacks are the
same.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

from harness import FLAMEAGENT, REPEATS, TOOLS, WORKLOADS, Figure, Row, call, measure, wall_time

SAMPLES = 148_000
RATE = 10_000
RECORD_EXIT, RECORD_SAMPLE, RECORD_FINISHED_ROUND = 4, 9, 68
SAMPLE_TIME_AT = 24  # after the record's header, the address, the pid and the tid


def record(folder: Path) -> Path:
    flags = ["-D_GNU_SOURCE", "-O1", "-fno-omit-frame-pointer", "-pthread"]
    call(["cc", *flags, "-o", folder / "spaces", WORKLOADS / "spaces.c"])
    perf = ["perf", "record", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", RATE, "-g"]
    call([*perf, "-o", "once.data", "./spaces", "tree", SAMPLES * 1000 // RATE], folder)
    return folder / "once.data"


def records_of(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        yield kind, data[at : at + size]
        at += size


def write_tenfold(source: Path, target: Path) -> int:
    """Returns the number of samples in the source."""
    whole = source.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    first = [each for each in records_of(whole[start : start + size]) if each[0] != RECORD_EXIT]
    repeated = bytearray()
    times = []
    for kind, content in first:
        if kind == RECORD_SAMPLE:
            times.append(len(repeated) + SAMPLE_TIME_AT)
        if kind in (RECORD_SAMPLE, RECORD_FINISHED_ROUND):
            repeated += content

    with target.open("wb") as out:
        out.write(whole[:start])
        out.writelines(content for _, content in first)
        for _ in range(9):
            for at in times:
                (time_ns,) = struct.unpack_from("<Q", repeated, at)
                struct.pack_into("<Q", repeated, at, time_ns + 1000 * 10**9)
            out.write(repeated)

        growth = out.tell() - start - size
        features = bytearray(whole[start + size :])
        for index in range(int.from_bytes(whole[72:104], "little").bit_count()):
            (offset,) = struct.unpack_from("<Q", features, 16 * index)
            struct.pack_into("<Q", features, 16 * index, offset + growth)
        out.write(features)
        out.seek(48)
        out.write(struct.pack("<Q", size + growth))
    return len(times)


def convert(path: Path) -> tuple[Figure, Figure]:
    command = [FLAMEAGENT, "convert", "-o", "out.svg", path]
    runs = [measure(command, path.parent) for _ in range(REPEATS)]
    return Figure([run.seconds for run in runs], "s"), Figure([run.peak_mb for run in runs], "MB")


def run(folder: Path) -> Iterator[Row]:
    once = record(folder)
    tenfold = folder / "tenfold.data"
    samples = write_tenfold(once, tenfold)
    seconds, memory = convert(once)

    samply = TOOLS / "samply" / "bin" / "samply"
    # Only the stacks, with no totals for callers and no table by symbol.
    stacks_only = ["--no-children", "--no-inline", "-s", "comm", "-g", "folded,0,caller,count"]
    commands = {
        "perf report": ["perf", "report", "--stdio", *stacks_only, "-i", once],
        "samply import": [samply, "import", "--save-only", "-o", "samply.json.gz", once],
    }
    peers = {name: wall_time(command, folder) for name, command in commands.items()}
    yield Row(
        f"perf.data to SVG: {samples:,} samples, {once.stat().st_size / 1e6:.0f} MB",
        seconds,
        dict(peers),
        "3 times as fast as each peer",
        all(peer.median >= 3 * seconds.median for peer in peers.values()),
    )

    more_seconds, more_memory = convert(tenfold)
    tenfold.unlink()
    yield Row(
        f"perf.data to SVG: time for {10 * samples:,} samples",
        more_seconds,
        {"flameagent on a tenth of the samples": seconds},
        "at most 11 times the time for a tenth",
        more_seconds.median <= 11 * seconds.median,
    )
    yield Row(
        f"perf.data to SVG: memory for {10 * samples:,} samples",
        more_memory,
        {"flameagent on a tenth of the samples": memory},
        "at most 1.2 times the memory for a tenth",
        more_memory.median <= 1.2 * memory.median,
    )
