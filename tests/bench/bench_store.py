"""The store of a host whose 64 CPUs all compile.

One minute of parallel compiles, on sources that differ each time, is recorded at the rate that
gives as many samples as 64 CPUs would at 99 Hz: 380,160, if nothing else runs. The rest is a
replay: the daemon's own writer stores that minute 66 times, with its derived files and roll-ups,
and is then made to age the first hour. Each copy is thinned differently, but a real hour would have
more distinct stacks. The days that 1G holds are worked out from the size of that hour.

Page views: a daemon in a cgroup of 512 MiB serves that store while it samples the compiles at the
same high rate. Two clients at once each ask for what the Timeline does, for the whole hour.

Size: during the recorded minute, this build and the first release, which keeps no addresses, also
each store the same processes at 99 Hz. RELEASED names that release's binary; otherwise it is built
from git.
"""

import contextlib
import os
import re
import sys
import time
import urllib.error
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, FLAMEAGENT, ROOT, WORKLOADS, Figure, Row, call, measure, wall_time
from service import CPUS, LARGE_HOST_HZ, Cgroup, Daemon, daemon_on, joining, own_cgroup

RELEASED_COMMIT = "4b68f11"
MINUTES = 66
DAY = 86400
UNIT_LIMIT_BYTES = 512 << 20
# Ageing stops at this share of --max-size.
USABLE_BYTES = 0.95 * (1 << 30)


def released_binary(folder: Path) -> Path:
    if "RELEASED" in os.environ:
        return Path(os.environ["RELEASED"])
    call(["git", "archive", "--prefix=released/", "-o", folder / "r.tar", RELEASED_COMMIT], ROOT)
    call(["tar", "xf", "r.tar"], folder)
    call(["env", "-u", "BUILD", "make", f"-j{CPUS}"], folder / "released")
    return folder / "released" / "build" / "flameagent"


def start_compiles(group: Cgroup) -> None:
    for seed in range(2 * CPUS):
        group.start([sys.executable, WORKLOADS / "compiles.py", seed])


def record_minute(group: Cgroup, folder: Path, daemons: list[tuple[Path, int]]) -> list[Path]:
    """The one interval of each binary at its rate, all at the same time."""
    if DAY - time.time() % DAY < 70:
        time.sleep(70)  # midnight would end the interval
    stores = [folder / f"minute{number}" for number in range(len(daemons))]
    options = ["daemon", "-q", "--cgroup", group.path, "--interval", "1d", "-d", 60]
    commands = [
        [binary, *options, "-F", frequency, "--dir", store]
        for (binary, frequency), store in zip(daemons, stores, strict=True)
    ]
    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(call, commands))
    return [store / "latest.pb.gz" for store in stores]


def size_row(ours: Path, released: Path) -> Row:
    sizes = [file.stat().st_size / 1e3 for file in (ours, released)]
    return Row(
        "a stored minute of compiles at 99 Hz, with addresses",
        f"{Figure(sizes[:1], 'kB')}: {sizes[0] / sizes[1]:.2f} times",
        {"the first release, without": Figure(sizes[1:], "kB")},
        "at most 1.5 times",
        sizes[0] <= 1.5 * sizes[1],
    )


@contextlib.contextmanager
def memory_cgroup(limit_bytes: int) -> Iterator[Path]:
    is_v1 = Path("/sys/fs/cgroup/memory/memory.limit_in_bytes").exists()
    path = Path("/sys/fs/cgroup", "memory" if is_v1 else "", f"flameagent-memory-{os.getpid()}")
    path.mkdir()
    try:
        (path / ("memory.limit_in_bytes" if is_v1 else "memory.max")).write_text(str(limit_bytes))
        yield path
    finally:
        path.rmdir()


def oom_kills(cgroup: Path) -> int:
    files = [*cgroup.glob("memory.oom_control"), *cgroup.glob("memory.events")]
    return int(re.findall(r"^oom_kill (\d+)", files[0].read_text(), re.MULTILINE)[0])


def view_page(daemon: Daemon, query: str) -> float | None:
    """The seconds until all is answered, or None."""
    started = time.monotonic()
    try:
        daemon.get("api/timeline", query)
        with ThreadPoolExecutor() as pool:
            list(pool.map(daemon.get, ["api/query.svg", "api/query.top.json"], [query] * 2))
    except (urllib.error.URLError, ConnectionError):
        return None
    return time.monotonic() - started


def page_views(group: Cgroup, store: Path, start: int) -> Row:
    query = f"from=@{start + 300}&to=@{start + 3900}"
    with memory_cgroup(UNIT_LIMIT_BYTES) as limited:
        options = ["-F", LARGE_HOST_HZ, "--interval", 10]
        with daemon_on(group, store, options, joining(limited)) as daemon:
            daemon.await_intervals(1)
            with ThreadPoolExecutor() as pool:
                views = list(pool.map(view_page, [daemon] * 2, [query] * 2))
            daemon.await_intervals(1)
            metrics = daemon.metrics()
        kills = oom_kills(limited)
    answered = [seconds for seconds in views if seconds]
    lost = metrics["samples_lost_total"]
    return Row(
        "two page views of that hour under 512 MiB, while every CPU compiles",
        f"{len(answered)} answered, in {max(answered, default=0):.1f} s; {kills} processes killed; "
        f"{lost:,.0f} of {metrics['samples_stored_total'] + lost:,.0f} samples lost",
        {},
        "both answered, sampling unharmed",
        len(answered) == 2 and not kills and not lost,
    )


def replay(minute: Path, store: Path, start: int) -> Iterator[Row]:
    fill = [BUILD / "store_fill", "--derive", store, f"@{start}", MINUTES, minute]
    seconds = measure(fill, store.parent).cpu_seconds / MINUTES
    samples = call([FLAMEAGENT, "top", "-n", 1, minute]).split()[0]
    size = f"{samples} samples, {minute.stat().st_size / 1e6:.1f} MB"
    yield Row(
        f"storing and rolling up a minute of compiles ({size}), replayed",
        Figure([seconds], "CPU s"),
        {},
        "keeps up on one core",
        seconds < 60,
    )
    times = ["--from", f"@{start + 300}", "--to", f"@{start + 3900}"]
    hour = wall_time([FLAMEAGENT, "query", "--dir", store, *times, "-o", "q.svg"], store.parent)
    what = "query: an hour of that to SVG, from five past the hour"
    yield Row(what, hour, {}, "at most 1 s", hour.median <= 1)


def ageing(store: Path, start: int) -> Iterator[Row]:
    folder = store.parent
    (folder / "idle.folded").write_text("idle 1\n")
    fill = [BUILD / "store_fill", "--max-size", "2M", store, f"@{start + 7200}", 1, "idle.folded"]
    usage = measure(fill, folder)
    listed = call([FLAMEAGENT, "query", "-q", "--dir", store, "--list"]).splitlines()[1].split()
    if listed[2] != "3600.0" or listed[-1] != "1h":
        raise RuntimeError(f"the hour was not aged: {listed}")
    yield Row(
        f"ageing those {MINUTES} minutes to ten minutes, and on to an hour",
        f"{Figure([usage.cpu_seconds], 'CPU s')}, {Figure([usage.peak_mb], 'MB')}",
        {},
        "keeps up on one core",
        usage.cpu_seconds < 60 * MINUTES,
    )
    hour_bytes = int(listed[-2])
    days = USABLE_BYTES / hour_bytes / 24
    yield Row(
        "what the default 1G holds of that, from the size of an aged hour",
        f"{days:.0f} days, at {Figure([hour_bytes / 1e6], 'MB')} an hour",
        {},
        "7 days",
        days >= 7,
    )


def run(folder: Path) -> Iterator[Row]:
    daemons = [(FLAMEAGENT, LARGE_HOST_HZ), (FLAMEAGENT, 99), (released_binary(folder), 99)]
    store = folder / "store"
    start = (int(time.time()) // 3600 - 3) * 3600
    with own_cgroup() as group:
        start_compiles(group)
        minute, ours, released = record_minute(group, folder, daemons)
        group.clear()
        yield size_row(ours, released)
        yield from replay(minute, store, start)
        call(["cp", "-a", store, folder / "served"])
        start_compiles(group)
        yield page_views(group, folder / "served", start)
    yield from ageing(store, start)
