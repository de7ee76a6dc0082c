"""What walking node costs, beside `node --cpu-prof` and perf with `--perf-basic-prof`.

The cost of a frame comes from the kernel's own account of our BPF programs: a tick in a recursion
2,000 deep, less a tick at the bottom of a few calls. In `deep` every frame is the same function,
and in `varied` no two neighbours are. The server answers a fixed number of requests on loopback,
from a client that is not measured. "CPU added" is all the CPU time of the server and its profiler,
less that of the server alone. Every profiler samples at 99 Hz.
"""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench_sampler import BPF_ENABLE_STATS, SYS_BPF, bpf_facts
from harness import (
    FLAMEAGENT,
    PERF_RECORD,
    REPEATS,
    WORKLOADS,
    Command,
    Figure,
    Row,
    call,
    measure,
    repeat,
    words,
)

SCENES = WORKLOADS / "v8" / "scenes.js"
PROGRAMS = WORKLOADS / "v8" / "programs.js"
REQUESTS = int(os.environ.get("REQUESTS", "300000"))
DEPTH = 2000
HZ = 199
PERF_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
SERVERS: dict[str, Command] = {
    "alone": ["node"],
    "ours": [FLAMEAGENT, "run", "-q", "-F", 99, "-o", "out.pb.gz", "node"],
    "--cpu-prof": ["node", "--cpu-prof", "--cpu-prof-interval=10101"],
    "perf": [*PERF_RECORD, "-F", 99, "-g", "--", "node", *PERF_FLAGS],
}


def await_ready(folder: Path) -> None:
    deadline = time.monotonic() + 60
    while not (folder / "ready").exists():
        if time.monotonic() > deadline:
            raise RuntimeError("node did not start")
        time.sleep(0.05)


def tick_ns(folder: Path, command: Command) -> float:
    """Nanoseconds in our BPF programs for each tick of a scene, once its stacks are known."""
    stats = ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, bytes(8), 8)
    (folder / "ready").unlink(missing_ok=True)
    with subprocess.Popen(words(command), cwd=folder, stderr=subprocess.DEVNULL) as node:
        await_ready(folder)
        attach = [FLAMEAGENT, "attach", "-q", "-F", HZ, "-o", "out.folded", node.pid]
        with subprocess.Popen(words(attach), cwd=folder) as agent:
            readings = []
            for _ in range(2):
                time.sleep(2)
                ran_ns = int(Path(f"/proc/{node.pid}/schedstat").read_text().split()[0])
                spent_ns = sum(facts.get("run_time_ns", 0) for facts in bpf_facts(agent.pid))
                readings.append((spent_ns, ran_ns * HZ / 1e9))
            node.kill()
    os.close(stats)
    (ns_before, ticks_before), (ns_after, ticks_after) = readings
    return (ns_after - ns_before) / (ticks_after - ticks_before)


def frame_row(folder: Path, what: str, scene: str, flags: list[str]) -> Row:
    def frame_ns() -> float:
        deep, shallow = (tick_ns(folder, ["node", *flags, SCENES, s]) for s in (scene, "calls"))
        return (deep - shallow) / DEPTH

    ours = repeat(frame_ns, "ns")
    return Row(f"BPF time a JavaScript frame, {what}", ours, {}, "≤ 150 ns", ours.median <= 150)


def serve(folder: Path, node: Command) -> tuple[float, float]:
    """The requests a second, and the CPU seconds of the server with its profiler."""
    (folder / "ready").unlink(missing_ok=True)
    with ThreadPoolExecutor() as pool:
        usage = pool.submit(measure, [*node, PROGRAMS, "serve"], folder)
        await_ready(folder)
        rate = float(call(["node", PROGRAMS, "load", REQUESTS], folder))
    for log in folder.glob("isolate-*-v8.log"):
        Path(f"/tmp/perf-{log.name.split('-')[2]}.map").unlink(missing_ok=True)
        log.unlink()
    return rate, usage.result().cpu_seconds


def server_rows(folder: Path) -> Iterator[Row]:
    rounds = [{name: serve(folder, node) for name, node in SERVERS.items()} for _ in range(REPEATS)]

    def changes(column: int) -> dict[str, Figure]:
        return {
            name: Figure([100 * (r[name][column] / r["alone"][column] - 1) for r in rounds], "%")
            for name in SERVERS
            if name != "alone"
        }

    peers = changes(0)
    ours = peers.pop("ours")
    yield Row("an HTTP server's throughput at 99 Hz", ours, peers, "≥ -1%", ours.median >= -1)
    peers = changes(1)
    ours = peers.pop("ours")
    least = min(peer.median for peer in peers.values())
    yield Row("CPU added to an HTTP server at 99 Hz", ours, peers, "≤ both", ours.median <= least)


def shares_row(folder: Path) -> Row:
    (folder / "ready").unlink(missing_ok=True)
    # V8 samples by the wall clock, so the client must not take the server's CPU.
    first, *_, last = sorted(os.sched_getaffinity(0))
    node = ["node", "--cpu-prof", "--cpu-prof-name=own.cpuprofile"]
    with subprocess.Popen(words([*node, PROGRAMS, "serve"]), cwd=folder) as server:
        await_ready(folder)
        os.sched_setaffinity(server.pid, {first})
        attach = [FLAMEAGENT, "attach", "-q", "-F", 997, "-o", "ours.folded", server.pid]
        with subprocess.Popen(words(attach), cwd=folder):
            time.sleep(0.5)
            call(["taskset", "-c", last, "node", PROGRAMS, "load", REQUESTS], folder)
    call([FLAMEAGENT, "convert", "-q", "-o", "own.folded", "own.cpuprofile"], folder)
    judge = [sys.executable, WORKLOADS.parent / "cli" / "v8_shares.py"]
    named, gap = map(float, call([*judge, "ours.folded", "own.folded"], folder).split()[:2])
    return Row(
        "an HTTP server: JavaScript frames named; widest gap to `--cpu-prof` in ten self shares",
        f"{named}%; {gap} points",
        {},
        "99%; 3 points",
        named >= 99 and gap <= 3,
    )


def run(folder: Path) -> Iterator[Row]:
    yield frame_row(folder, "in a recursion", "deep", [])
    yield frame_row(folder, "among compiled functions", "varied", ["--no-turbo-inlining"])
    yield frame_row(folder, "among interpreted functions", "varied", ["--jitless"])
    yield from server_rows(folder)
    yield shares_row(folder)
