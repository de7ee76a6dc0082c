"""What walking node costs, beside `node --cpu-prof` and perf with `--perf-basic-prof`.

The cost of a frame comes from the kernel's own account of our BPF programs: a tick in a recursion
2,000 deep, less a tick at the bottom of a few calls. In `deep` every frame is the same function,
and in `varied` no two neighbours are. The server answers a fixed number of requests on loopback,
from a client that is not measured. "CPU added" is all the CPU time of the server and its profiler,
less that of the server alone. Every profiler samples at 99 Hz. That includes our start and our
naming, while perf only writes its addresses.

Such runs mix our start with the lasting cost, and spread over more than the target. So that cost
is also measured on one server under endless load, 5 s after we attach. Every 0.1 s the agent and
its perf events are stopped or resumed, in the order on, off, off, on. A response is one write by
the server. The figures compare those turns, and give two standard errors.

Shares are compared in one run that both profile at about 1,000 Hz, by tests/cli/v8_shares.py. The
program with known shares gives two functions the same CPU time, by the kernel's clock.
"""

import ctypes
import fcntl
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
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
TURN_SECONDS = 0.1
STEADY_SECONDS = int(os.environ.get("STEADY_SECONDS", "80"))
PARTS = 25
SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 0x2400, 0x2401
PERF_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
SERVERS: dict[str, Command] = {
    "alone": ["node"],
    "ours": [FLAMEAGENT, "run", "-q", "-F", 99, "-o", "out.pb.gz", "node"],
    "--cpu-prof": ["node", "--cpu-prof", "--cpu-prof-interval=10101"],
    "perf": [*PERF_RECORD, "-F", 99, "-g", "--", "node", *PERF_FLAGS],
}

Turn = dict[str, float]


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


def perf_events_of(pid: int, cleanup: ExitStack) -> list[int]:
    """Our own descriptors for them."""
    pidfd = os.pidfd_open(pid)
    events = [
        ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, pidfd, int(link.name), 0)
        for link in Path(f"/proc/{pid}/fd").iterdir()
        if "perf_event" in str(link.resolve())
    ]
    for fd in (pidfd, *events):
        cleanup.callback(os.close, fd)
    return events


def cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def change_in_turns(cycles: list[list[Turn]], over: str, under: str) -> tuple[float, float]:
    """The percentage by which a ratio is larger in the turns that are on, and its uncertainty."""

    def change(part: list[list[Turn]]) -> float:
        on, off = (
            sum(cycle[i][over] for cycle in part for i in places)
            / sum(cycle[i][under] for cycle in part for i in places)
            for places in ((0, 3), (1, 2))
        )
        return 100 * (on / off - 1)

    parts = [change(cycles[i::PARTS]) for i in range(PARTS)]
    return change(cycles), 2 * statistics.stdev(parts) / PARTS**0.5


def steady_rows(folder: Path) -> Iterator[Row]:
    def start(command: Command) -> int:
        child = cleanup.enter_context(subprocess.Popen(words(command), cwd=folder))
        cleanup.callback(child.kill)
        return child.pid

    def read_counters() -> Turn:
        writes = Path(f"/proc/{server}/io").read_text().split("syscw:")[1].split()[0]
        cpu = cpu_seconds(server) + cpu_seconds(agent)
        return {"responses": int(writes), "cpu": cpu, "seconds": time.perf_counter()}

    def take_turn(is_on: bool) -> Turn:
        before = read_counters()
        for fd in events:
            fcntl.ioctl(fd, PERF_EVENT_IOC_ENABLE if is_on else PERF_EVENT_IOC_DISABLE)
        os.kill(agent, signal.SIGCONT if is_on else signal.SIGSTOP)
        time.sleep(TURN_SECONDS)
        return {name: value - before[name] for name, value in read_counters().items()}

    (folder / "ready").unlink(missing_ok=True)
    with ExitStack() as cleanup:
        server = start(["node", PROGRAMS, "serve"])
        await_ready(folder)
        start(["node", PROGRAMS, "load", "Infinity"])
        agent = start([FLAMEAGENT, "attach", "-q", "-F", 99, "-o", "out.pb.gz", server])
        time.sleep(5)
        events = perf_events_of(agent, cleanup)
        cycles = [
            [take_turn(is_on) for is_on in (True, False, False, True)]
            for _ in range(round(STEADY_SECONDS / TURN_SECONDS / 4))
        ]
    change, error = change_in_turns(cycles, "responses", "seconds")
    what = "an HTTP server's throughput at 99 Hz, after our start, in alternating turns"
    yield Row(what, f"{change:.2f}% ± {error:.2f}", {}, "≥ -1%", change >= -1)
    change, error = change_in_turns(cycles, "cpu", "responses")
    what = "CPU added to a response in those turns, by the server and the agent"
    yield Row(what, f"{change:.2f}% ± {error:.2f}", {}, "≤ 1%", change <= 1)


@contextmanager
def profiled_by_both(folder: Path, program: Command) -> Iterator[int]:
    """Gives node's pid. Once that has ended, ours.folded and own.folded hold the two profiles."""
    for name in ("ready", "go"):
        (folder / name).unlink(missing_ok=True)
    node = ["node", "--cpu-prof", "--cpu-prof-name=own.cpuprofile"]
    with subprocess.Popen(words([*node, PROGRAMS, *program]), cwd=folder) as target:
        await_ready(folder)
        attach = [FLAMEAGENT, "attach", "-q", "-F", 997, "-o", "ours.folded", target.pid]
        with subprocess.Popen(words(attach), cwd=folder):
            time.sleep(0.5)
            yield target.pid
    call([FLAMEAGENT, "convert", "-q", "-o", "own.folded", "own.cpuprofile"], folder)


def judge(folder: Path) -> list[float]:
    """The percentage named, the widest gap, and that gap as V8 sees our samples."""
    script = WORKLOADS.parent / "cli" / "v8_shares.py"
    version = call(["node", "-v"])
    printed = call([sys.executable, script, "ours.folded", "own.folded", version], folder)
    return [float(word) for word in printed.split()[:3]]


def known_row(folder: Path) -> Row:
    def error(name: str) -> float:
        lines = (folder / name).read_text().splitlines()
        counts = {line: int(line.rsplit(" ", 1)[1]) for line in lines if ";spends " in line}
        shares = (
            100 * sum(n for line, n in counts.items() if leaf in line) / sum(counts.values())
            for leaf in (";compares ", ";mixes ")
        )
        return max(abs(share - 50) for share in shares)

    with profiled_by_both(folder, ["known", 2000]):
        (folder / "go").touch()
    ours = Figure([error("ours.folded")], "points")
    peers = {"--cpu-prof": Figure([error("own.folded")], "points")}
    what = "widest error in the shares of two functions that each take half"
    return Row(what, ours, dict(peers), "3 points", ours.median <= 3)


def shares_row(folder: Path) -> Row:
    # V8 samples by the wall clock, so the client must not take the server's CPU.
    first, *_, last = sorted(os.sched_getaffinity(0))
    with profiled_by_both(folder, ["serve"]) as server:
        os.sched_setaffinity(server, {first})
        call(["taskset", "-c", last, "node", PROGRAMS, "load", REQUESTS], folder)
    named, gap, gap_as_v8_sees = judge(folder)
    return Row(
        "an HTTP server: JavaScript frames named; widest gap to `--cpu-prof` in ten self shares",
        f"{named}%; {gap} points, or {gap_as_v8_sees} once we copy its errors",
        {},
        "99%; 3 points",
        named >= 99 and gap <= 3,
    )


def run(folder: Path) -> Iterator[Row]:
    yield frame_row(folder, "in a recursion", "deep", [])
    yield frame_row(folder, "among compiled functions", "varied", ["--no-turbo-inlining"])
    yield frame_row(folder, "among interpreted functions", "varied", ["--jitless"])
    yield from server_rows(folder)
    yield from steady_rows(folder)
    yield shares_row(folder)
    yield known_row(folder)
