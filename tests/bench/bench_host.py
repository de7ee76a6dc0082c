"""The daemon on what a real host runs, with its default options.

Each load keeps every core busy in a cgroup. The cost is the CPU time of the daemon and its BPF
programs over one whole interval, storing included, after a short first interval. Memory is the peak
resident size since the start, plus the BPF maps. "64-CPU-sized" is a higher rate on this machine's
CPUs that gives as many samples as 64 would at 99 Hz; the caches are warmer than theirs would be.
Beside the two costliest loads, perf records for a further minute, which also shows how much of our
first was paid once. The verdict is on the first.

The large programs are Chromium on a busy page, two rustc and a clang on sources that differ each
time, an HTTP server on node under load, and javac in a JVM. The libraries are small and generated,
since real ones cannot be called blindly.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from harness import WORKLOADS, Figure, Row, call
from service import (
    CPUS,
    JAVASCRIPT,
    LARGE_HOST_HZ,
    Cgroup,
    Daemon,
    Gains,
    daemon_on,
    daemon_share,
    describe_share,
    own_cgroup,
    perf_shares,
    wait_until,
)

WARM_UP_SECONDS = 12
SECONDS = int(os.environ.get("HOST_SECONDS", "60"))
RUST = """while :; do n=$((n + 1)); printf 'use std::collections::*;
pub fn f(v: Vec<([u8; %d], String)>) -> String {
    let mut s = v.clone(); s.sort();
    let m: BTreeMap<_, _> = v.into_iter().collect(); let h: HashSet<_> = m.values().collect();
    format!("{s:?} {m:?} {h:?}") }' $((n + $0)) |
    rustc -O --crate-type lib -o "$1/$0.rlib" -; done"""
CLANG = """while :; do n=$((n + 1)); printf '#include <array>\\n#include <map>\\n#include <regex>
bool f(std::map<std::array<char, %d>, std::string> m)
{ return std::regex_match("", std::regex(m[{}])); }
' $n | clang++ -O2 -c -o /dev/null -x c++ -; done"""


@dataclass
class Outcome:
    gain: Gains
    peak_mb: float
    stop_seconds: float = 0
    detail: str = "not thinned"
    later: str = ""
    peers: dict[str, Figure | str] = field(default_factory=dict)

    @property
    def cores(self) -> float:
        return daemon_share([self.gain]).median * CPUS / 100

    @property
    def complete_percent(self) -> float:
        stored = self.gain["samples_stored_total"]
        whole = stored - self.gain["samples_truncated_total"]
        return 100 * whole / (stored + self.gain["samples_lost_total"])

    def cost_row(self, what: str, most_percent: float) -> Row:
        ours = describe_share([self.gain]) + self.later
        met = daemon_share([self.gain]).median <= most_percent
        return Row(f"daemon on {what}", ours, self.peers, f"at most {most_percent}%", met)


def interval_ending_soon() -> str:
    """Intervals end at multiples of their length, so one just short of a minute saves a wait."""
    due_ms = int((time.time() + WARM_UP_SECONDS) * 1000)
    return f"{min(range(SECONDS * 990, SECONDS * 1000), key=lambda ms: due_ms % ms)}ms"


def await_stored(daemon: Daemon) -> None:
    daemon.await_intervals(1)
    time.sleep(1)


def observe(group: Cgroup, store: Path, frequency: int = 99, beside_perf: bool = False) -> Outcome:
    options = ["-F", frequency, "--interval", interval_ending_soon()]
    with daemon_on(group, store, options) as daemon, ThreadPoolExecutor() as pool:
        await_stored(daemon)
        outcome = Outcome(daemon.gains(lambda: await_stored(daemon)), daemon.memory_mb("VmHWM"))
        if beside_perf:
            peers = pool.submit(perf_shares, group, store.parent, SECONDS)
            later = daemon.gains(lambda: await_stored(daemon))
            outcome.later = f"; in the next minute {daemon_share([later])}"
            outcome.peers = peers.result()
        stopping = time.monotonic()
    outcome.stop_seconds = time.monotonic() - stopping
    if thinned := re.search(r"thinned below \S+ samples", daemon.log.read_text()):
        outcome.detail = thinned[0]
    return outcome


def start_large_programs(group: Cgroup, folder: Path) -> None:
    quiet = ["sh", "-c", 'cd "$0" && exec "$@" 2>/dev/null', folder]
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    chromium = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run"]
    chromium += [*offline, "--user-data-dir=browser", "--remote-debugging-port=0"]
    group.start([*quiet, *chromium, (WORKLOADS / "busy_page.html").as_uri()])
    for first in (0, 1000):
        group.start(["sh", "-c", RUST, first, folder])
    group.start(["sh", "-c", CLANG])

    java = sorted((WORKLOADS / "hotspot").glob("[CS][ap]*.java"))
    group.start([*quiet, "java", WORKLOADS / "hotspot" / "Compile.java", "-d", "classes", *java])
    server = [*quiet, "node", WORKLOADS / "v8" / "programs.js"]
    group.start([*server, "serve"])
    wait_until((folder / "ready").exists, "the server")
    group.start([*server, "load", 10**9])
    time.sleep(3)
    assert all(child.poll() is None for child in group.children), "a program has ended"


def large_programs(group: Cgroup, folder: Path) -> Iterator[Row]:
    start_large_programs(group, folder)
    what = "Chromium, two rustc, clang, a node service and a JVM"
    usual = observe(group, folder / "large", beside_perf=True)
    yield usual.cost_row(what, 0.5)
    memory = Figure([usual.peak_mb], "MB")
    yield Row(f"daemon on {what}: peak memory", memory, {}, "at most 100 MB", memory.median <= 100)

    fast = observe(group, folder / "fast", LARGE_HOST_HZ)
    yield Row(
        f"daemon on {what}, 64-CPU-sized",
        f"{fast.complete_percent:.2f}% complete stacks; {fast.stop_seconds:.2f} s to stop; "
        f"{fast.detail}",
        {},
        "99.5%; 2 s",
        fast.complete_percent >= 99.5 and fast.stop_seconds <= 2,
    )


def node_copies(group: Cgroup, folder: Path) -> Iterator[Row]:
    node = call(["node", "-p", "process.execPath"]).strip()
    for number in range(20):
        (folder / str(number)).mkdir()
        group.start([shutil.copy(node, folder / str(number)), "-e", JAVASCRIPT])
    yield observe(group, folder / "nodes", beside_perf=True).cost_row("20 copies of node", 0.5)


def libraries(group: Cgroup, folder: Path) -> Iterator[Row]:
    build = ["cc", "-O2", WORKLOADS / "libraries.c", "-o"]
    call([*build, folder / "libraries"])
    files = [folder / f"lib{number}.so" for number in range(400)]
    for file in files:
        call([*build, file, "-shared", "-fPIC", f"-DHOP=in_{file.stem}"])
    for what, lists, frequency, most in (
        ("400 libraries across 20 processes", [files[n::20] for n in range(20)], 99, 0.5),
        (f"300 libraries in each of {CPUS} processes, at 499 Hz", [files[:300]] * CPUS, 499, 2),
    ):
        for loaded in lists:
            group.start([folder / "libraries", 10**6, *loaded])
        outcome = observe(group, folder / f"libraries{frequency}", frequency)
        group.clear()
        yield outcome.cost_row(what, most)


def compiles(group: Cgroup, folder: Path) -> Iterator[Row]:
    for seed in range(2 * CPUS):
        group.start([sys.executable, WORKLOADS / "compiles.py", seed])
    outcome = observe(group, folder / "compiles", LARGE_HOST_HZ)
    bpf_cores = outcome.gain["bpf_seconds_total"] / outcome.gain["seconds"]
    yield Row(
        "daemon on parallel compiles, 64-CPU-sized",
        f"{outcome.cores:.3f} cores, of which BPF {bpf_cores:.3f}; "
        f"{outcome.peak_mb:.0f} MB; {outcome.detail}",
        {},
        "0.1 cores; 128 MB",
        outcome.cores <= 0.1 and outcome.peak_mb <= 128,
    )
    outcome = observe(group, folder / "compiles256", 4 * LARGE_HOST_HZ)
    yield Row(
        "daemon on parallel compiles, 256-CPU-sized",
        f"{outcome.complete_percent:.2f}% of samples stored and complete; "
        f"{outcome.cores:.3f} cores; {outcome.peak_mb:.0f} MB; {outcome.detail}",
        {},
        "99.5%",
        outcome.complete_percent >= 99.5,
    )


LOADS: list[Callable[[Cgroup, Path], Iterator[Row]]] = [
    large_programs,
    node_copies,
    libraries,
    compiles,
]


def run(folder: Path) -> Iterator[Row]:
    for load in LOADS:
        if load.__name__ in os.environ.get("HOST_LOADS", load.__name__).split():
            with own_cgroup() as group:
                yield from load(group, folder)
