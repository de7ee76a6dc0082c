"""usage: soak.py SECONDS

Runs the daemon with one-second intervals under fork storms, dlopen churn, a JIT, 1,000 threads, a
mount that keeps hanging, a disk that keeps filling up, and queries. It passes if memory and
descriptors in the last quarter are no higher than in the second, and every sample taken is either
in the store or reported lost.
"""

import contextlib
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import FLAMEAGENT, call
from service import JAVASCRIPT, STRAIN, Cgroup, Daemon, daemon_on, own_cgroup

CYCLE_SECONDS = 15
FULL_SECONDS = 4
HANG_CYCLE_SECONDS = 22
HANG_FROM = 10
HUNG = "/mount/program: it does not answer"  # what a query rightly says meanwhile
BUSY_SHELL = "while sleep 0.2; do i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; done"
DISK_BYTES_PER_SECOND = 500_000


def start_strains(group: Cgroup, folder: Path, cleanup: contextlib.ExitStack) -> None:
    forever = 'while "$0" "$1" "$2"; do sleep "$3"; done'
    group.start(["sh", "-c", forever, STRAIN, "forks", 3000, 1])
    group.start(["sh", "-c", forever, STRAIN, "dlopen", 5000, 0.5])
    group.start([STRAIN, "threads", 1000])
    node = group.start(["env", "-C", folder, "node", "--perf-basic-prof", "-e", JAVASCRIPT])
    cleanup.callback(Path(f"/tmp/perf-{node.pid}.map").unlink, missing_ok=True)


def start_on_fuse(group: Cgroup, folder: Path, cleanup: contextlib.ExitStack) -> subprocess.Popen:
    """Runs programs from a mount, and returns its server."""
    mount = folder / "mount"
    mount.mkdir()
    script = Path(__file__).parents[1] / "servers/fuse_server.py"
    server = subprocess.Popen([sys.executable, script, mount, shutil.which("dash")])
    cleanup.callback(call, ["umount", "--lazy", mount])
    cleanup.callback(server.kill)
    while not (mount / "program").exists():
        time.sleep(0.05)
    group.start([mount / "program", "-c", BUSY_SHELL])
    return server


def fill_disk(ballast: Path) -> None:
    with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
        while file.write(bytes(1 << 20)):
            pass


def strain(
    daemon: Daemon, store: Path, server: subprocess.Popen, seconds: float
) -> list[tuple[float, int]]:
    """Memory and descriptors, about once a second."""
    readings = []
    started = time.monotonic()
    while (elapsed := time.monotonic() - started) < seconds:
        if elapsed % CYCLE_SECONDS < CYCLE_SECONDS - FULL_SECONDS:
            (store / "ballast").unlink(missing_ok=True)
        elif not (store / "ballast").exists():
            fill_disk(store / "ballast")
        server.send_signal(
            signal.SIGSTOP if elapsed % HANG_CYCLE_SECONDS > HANG_FROM else signal.SIGCONT
        )
        printed = call([FLAMEAGENT, "query", "--dir", store, "--from=-30s", "--format", "top"])
        if any("warning" in line and HUNG not in line for line in printed.splitlines()):
            raise RuntimeError(f"a query complained: {printed}")
        readings.append((daemon.memory_mb(), daemon.descriptors()))
        time.sleep(1)
    (store / "ballast").unlink(missing_ok=True)
    server.send_signal(signal.SIGCONT)
    return readings


def is_flat(what: str, values: list[float], allowance: float) -> bool:
    quarter = len(values) // 4
    early = statistics.median(values[quarter : 2 * quarter])
    late = statistics.median(values[-quarter:])
    print(f"{what}: second quarter {early:.1f}, last quarter {late:.1f}, peak {max(values):.1f}")
    return late <= early * 1.1 + allowance


def accounts_balance(log: str, store: Path, folder: Path) -> bool:
    closing = re.findall(r"(\d+) samples taken .* (\d+) lost", log.replace(",", ""))
    taken, lost = map(int, closing[-1])
    call([FLAMEAGENT, "query", "--dir", store, "--from=@1", "-o", "all.folded"], folder)
    with (folder / "all.folded").open("rb") as lines:
        stored = sum(int(line.rsplit(b" ", 1)[1]) for line in lines)
    print(f"samples: {taken:,} taken, {stored:,} found in the store, {lost:,} reported lost")
    print(f"the disk was full {log.count('No space left')} times")
    return taken == stored + lost


def kept_storing(log: str) -> bool:
    longest = max(map(float, re.findall(r" samples in ([\d.]+) s", log)))
    print(f"reads hung {log.count('does not answer')} times; longest interval {longest} s")
    return longest < (HANG_CYCLE_SECONDS - HANG_FROM) / 2


def soak(seconds: float, cleanup: contextlib.ExitStack) -> bool:
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="flameagent-soak-")))
    store = folder / "store"
    store.mkdir()
    size = int((seconds + 60) * DISK_BYTES_PER_SECOND)
    call(["mount", "-t", "tmpfs", "-o", f"size={size}", "soak", store])
    cleanup.callback(call, ["umount", store])

    with own_cgroup() as group:
        start_strains(group, folder, cleanup)
        server = start_on_fuse(group, folder, cleanup)
        with daemon_on(group, store, ["--interval", 1, "--max-size", size]) as daemon:
            daemon.await_intervals(2)
            readings = strain(daemon, store, server, max(seconds, CYCLE_SECONDS))
    verdicts = [
        is_flat("memory, MB", [memory for memory, _ in readings], 2),
        is_flat("descriptors", [count for _, count in readings], 4),
        accounts_balance(daemon.log.read_text(), store, folder),
        kept_storing(daemon.log.read_text()),
    ]
    return all(verdicts)


if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        passed = soak(float(sys.argv[1]), stack)
    print("passed" if passed else "FAILED")
    sys.exit(not passed)
