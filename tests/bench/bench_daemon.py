"""The service's cost, its memory under short processes, and long queries.

Cost: python3, node, perl, xz, sort and the C compiler keep every core busy in a cgroup, sampled at
99 Hz. The daemon's CPU time and its BPF programs' are read around each of some whole intervals of
the default minute, storing included, with the web server on. They follow a minute or more that has
paid once for kallsyms, unwind tables and DWARF, and in which perf records the same load. Memory is
the peak resident size since the start, plus the BPF maps. The same load at 2,970 Hz shows how much
of a sample's time is cache misses.

Short processes: the heap reaches its working size during the first storms, and then its resident
part varies by about 1 MB with fragmentation.

Queries: the same load is sampled so fast that each of a few seconds holds as many samples as a
minute at 99 Hz. These fill a day in turn, so its stacks repeat more than a real day's would. The
peer merges the same files without our roll-ups, an hour's only, since a day takes it minutes.
"""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, FLAMEAGENT, REPEATS, ROOT, Figure, Row, call, wall_time
from service import (
    JAVASCRIPT,
    STRAIN,
    Cgroup,
    Gains,
    daemon_on,
    daemon_share,
    describe_share,
    own_cgroup,
    perf_shares,
)

WARM_UP_SECONDS = 60
FAST_HZ = 99 * 30
PYTHON = (
    "import ast, inspect, json\nwhile 1: json.dumps(ast.dump(ast.parse(inspect.getsource(ast))))"
)
PERL = "while (1) { my %h; $h{$_ =~ s/(\\d)/$1$1/gr}++ for 1..50000; my @k = sort keys %h }"
TOOLS = 'while :; do xz -1 <"$0" | sort | cksum; cc -D_GNU_SOURCE -O2 -I"$1" -S -o - "$2"; done'


def start_mix(group: Cgroup) -> None:
    for _ in range(max(1, os.cpu_count() // 2)):
        group.start(["/usr/bin/python3", "-c", PYTHON])
        group.start(["node", "-e", JAVASCRIPT])
        group.start(["perl", "-e", PERL])
        group.start(["sh", "-c", TOOLS, "/bin/bash", ROOT, ROOT / "profile" / "profile.c"])


def sample_cost(windows: list[Gains]) -> Figure:
    return Figure([1e6 * w["bpf_seconds_total"] / w["samples_taken_total"] for w in windows], "µs")


def cost(group: Cgroup, folder: Path) -> Iterator[Row]:
    with daemon_on(group, folder / "cost", []) as daemon:
        peers = perf_shares(group, folder, WARM_UP_SECONDS)
        daemon.await_intervals(1)
        minutes = [daemon.gains(lambda: daemon.await_intervals(1)) for _ in range(REPEATS)]
        peak_mb = daemon.memory_mb("VmHWM")
    with daemon_on(group, folder / "warm", ["-F", FAST_HZ]) as daemon:
        time.sleep(3)
        fast = [daemon.gains(lambda: time.sleep(2)) for _ in range(REPEATS)]

    yield Row(
        "daemon at 99 Hz on mixed programs: share of the machine",
        f"{describe_share(minutes)}; BPF takes {sample_cost(minutes)} a sample, "
        f"and {sample_cost(fast)} at {FAST_HZ:,} Hz",
        peers,
        "at most 0.2%",
        daemon_share(minutes).median <= 0.2,
    )
    yield Row(
        "daemon at 99 Hz on mixed programs: peak memory, with BPF maps",
        Figure([peak_mb], "MB"),
        {},
        "at most 60 MB",
        peak_mb <= 60,
    )


def short_processes(group: Cgroup, folder: Path) -> Row:
    with daemon_on(group, folder / "forks", ["--interval", 1]) as daemon:
        sizes = []
        for count in (4000, 20000, 20000):
            for storm in [group.start([STRAIN, "forks", count // 2]) for _ in range(2)]:
                storm.wait()
            daemon.await_intervals(3)
            sizes.append(daemon.memory_mb())
    return Row(
        "daemon's memory after 4,000, 24,000 and 44,000 short processes",
        ", ".join(f"{size:.1f} MB" for size in sizes),
        {},
        "the last 20,000 processes add at most 5%",
        sizes[2] <= sizes[1] * 1.05,
    )


def record_minutes(group: Cgroup, folder: Path) -> list[Path]:
    options = ["--interval", 2, "-F", FAST_HZ, "-d", 10, "--dir", folder / "fast"]
    call([FLAMEAGENT, "daemon", "--cgroup", group.path, *options])
    return sorted(folder.glob("fast/*/*.pb.gz"))[1:-1]


def queries(minutes: list[Path], folder: Path) -> Iterator[Row]:
    call([BUILD / "store_fill", "day", "2026-01-31T00:00Z", 24 * 60, *minutes], folder)

    def query(start: str, end: str) -> Figure:
        times = ["--from", f"2026-01-31T{start}Z", "--to", f"{end}Z"]
        return wall_time([FLAMEAGENT, "query", "--dir", "day", *times, "-o", "q.svg"], folder)

    day, hour = query("00:01", "23:59"), query("12:05", "13:05")
    peers: dict[str, Figure | str] = {}
    if shutil.which("go"):
        files = sorted(folder.glob("day/*/12*.pb.gz"))
        pprof = ["go", "tool", "pprof", "-symbolize=none", "-top", *files]
        peers["go tool pprof -top"] = wall_time(pprof, folder)
    yield Row(
        "query: a day of one-minute intervals to SVG", day, {}, "at most 2 s", day.median <= 2
    )
    what = "query: 60 one-minute intervals to SVG, from five past the hour"
    yield Row(what, hour, peers, "at most 0.3 s", hour.median <= 0.3)


def run(folder: Path) -> Iterator[Row]:
    with own_cgroup() as group:
        start_mix(group)
        yield from cost(group, folder)
        minutes = record_minutes(group, folder)
        group.clear()
        yield short_processes(group, folder)
    yield from queries(minutes, folder)
