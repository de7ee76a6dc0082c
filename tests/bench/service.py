"""A daemon on a cgroup of our own, for its benchmark and its soak test."""

import contextlib
import os
import re
import secrets
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, FLAMEAGENT, PERF_RECORD, PERF_SCRIPT, Command, Figure, measure, words

CPUS = os.cpu_count() or 1
LARGE_HOST_HZ = 99 * 64 // CPUS
STRAIN = BUILD / "workloads" / "strain"
JAVASCRIPT = (
    "for (let i = 0; ; i++) JSON.parse(JSON.stringify(Array.from({length: 2000},"
    " new Function('_', 'n', `return {n: String(n * ${i % 5000})}`)))).sort((a, b) => a.n - b.n)"
)


# Each part of the daemon's cost, with the thread that does it.
PARTS = {"draining": "drain", "recording": "recorder", "names and tables": "worker"}

Gains = dict[str, float]


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"timed out waiting for {what}")
        time.sleep(0.05)


def joining(cgroup: Path) -> Command:
    """What runs the command behind it in that cgroup."""
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup]


class Cgroup:
    def __init__(self, path: Path):
        self.path = path
        self.children: list[subprocess.Popen] = []

    def start(self, command: Command) -> subprocess.Popen:
        joined = [*joining(self.path), *command]
        self.children.append(subprocess.Popen(words(joined), stdout=subprocess.DEVNULL))
        return self.children[-1]

    def clear(self) -> None:
        (self.path / "cgroup.kill").write_text("1")
        while self.children:
            self.children.pop().wait()
        wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text(), "its end")


@contextlib.contextmanager
def own_cgroup() -> Iterator[Cgroup]:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    if not roots:
        raise RuntimeError("needs cgroup2")
    group = Cgroup(Path(roots[0]) / f"flameagent-bench-{os.getpid()}")
    group.path.mkdir()
    try:
        yield group
    finally:
        group.clear()
        group.path.rmdir()


@dataclass
class Daemon:
    process: subprocess.Popen
    log: Path
    address: str
    token: str

    def get(self, path: str, query: str = "") -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"http://{self.address}/{path}?{query}", headers=headers)
        with direct.open(request) as reply:
            return reply.read().decode()

    def metrics(self) -> dict[str, float]:
        pairs = re.findall(r"^flameagent_(\w+) (\S+)$", self.get("metrics"), re.MULTILINE)
        return {name: float(value) for name, value in pairs}

    def counters(self) -> Gains:
        """Its metrics, the CPU seconds of each of PARTS, and the time."""
        seconds = dict.fromkeys(PARTS.values(), 0.0)
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if (name := (task / "comm").read_text().strip()) in seconds:
                    seconds[name] += int((task / "schedstat").read_text().split()[0]) / 1e9
        return {**self.metrics(), **seconds, "seconds": time.monotonic()}

    def gains(self, wait: Callable[[], object]) -> Gains:
        before = self.counters()
        wait()
        return {name: value - before[name] for name, value in self.counters().items()}

    def memory_mb(self, field: str = "VmRSS") -> float:
        """That field of its /proc status, plus its BPF maps."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        kilobytes = int(re.findall(rf"{field}:\s*(\d+)", status)[0])
        return (kilobytes * 1024 + self.metrics()["bpf_map_bytes"]) / 1e6

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def await_intervals(self, more: int) -> None:
        goal = self.log.read_text().count("; cost ") + more
        wait_until(lambda: self.log.read_text().count("; cost ") >= goal, "an interval")


@contextlib.contextmanager
def daemon_on(
    group: Cgroup, store: Path, options: Command, launcher: Command = ()
) -> Iterator[Daemon]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    token, log = store.with_suffix(".token"), store.with_suffix(".log")
    token.touch(0o600)
    token.write_text(secrets.token_hex(16))
    command = [*launcher, FLAMEAGENT, "daemon", "--cgroup", group.path, "--dir", store, *options]
    with log.open("w") as errors:
        process = subprocess.Popen(
            words([*command, "--listen", address, "--token-file", token]), stderr=errors
        )
    try:
        wait_until(lambda: "sampling" in log.read_text() or process.poll(), "the daemon")
        if process.returncode is None:
            yield Daemon(process, log, address, token.read_text())
    finally:
        process.terminate()
        if process.wait():
            raise RuntimeError(f"the daemon exited {process.returncode}: {log.read_text()[-500:]}")


def machine_share(windows: list[Gains], *names: str) -> Figure:
    return Figure([100 * sum(w[n] for n in names) / w["seconds"] / CPUS for w in windows], "%")


def daemon_share(windows: list[Gains]) -> Figure:
    return machine_share(windows, "cpu_seconds_total", "bpf_seconds_total")


def describe_share(windows: list[Gains]) -> str:
    """The whole and its parts. What the other threads do is nearly all storing."""
    windows = [
        {**w, "other": w["cpu_seconds_total"] - sum(w[name] for name in PARTS.values())}
        for w in windows
    ]
    parts = {"BPF": "bpf_seconds_total", **PARTS, "storing": "other"}
    shares = (f"{part} {machine_share(windows, key).median:.2f}" for part, key in parts.items())
    return f"{daemon_share(windows)}: {', '.join(shares)}"


def perf_shares(group: Cgroup, folder: Path, seconds: int) -> dict[str, Figure | str]:
    """What perf's own process takes of the machine, without its work in the kernel."""
    target = ["-a", "-G", group.path.name]
    record = [*PERF_RECORD, *target, "-F", 99, "-g", "-o", "perf.data", "sleep", seconds]
    recording = measure(record, folder).cpu_seconds
    naming = measure([*PERF_SCRIPT, "-i", "perf.data", "-F", "comm,ip,sym"], folder).cpu_seconds
    scale = 100 / seconds / CPUS
    return {
        "perf record -g": Figure([recording * scale], "%"),
        "with perf script": Figure([(recording + naming) * scale], "%"),
    }
