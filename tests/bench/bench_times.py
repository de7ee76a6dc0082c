"""What sample times cost, and how quick a heat map of a million samples is.

The load is that of bench_daemon.py. Two daemons sample it at once at 997 Hz, one with --no-times,
so both meet the same work and the same noise. They swap their order for a second round, since the
program that runs second on a tick finds the stack in the cache. Their CPU time and their BPF
programs' are read around whole intervals, storing included.

Bytes: a third daemon stores a minute at 99 Hz, which is compressed with and without the field of
its times. The heat map is of ten seconds at 5,000 Hz, repeated end to end up to a million samples,
so its stacks repeat more than those of one long capture would.
"""

import gzip
import json
import math
import time
from collections.abc import Iterator
from pathlib import Path

from bench_daemon import start_mix
from harness import FLAMEAGENT, REPEATS, ROOT, Figure, Row, call
from service import Cgroup, Daemon, daemon_on, own_cgroup

MILLION = 1_000_000


def cost_of(daemon: Daemon) -> tuple[float, float]:
    metrics = daemon.metrics()
    return metrics["cpu_seconds_total"] + metrics["bpf_seconds_total"], metrics[
        "samples_taken_total"
    ]


def sample_costs(group: Cgroup, folder: Path, order: list[bool]) -> dict[bool, float]:
    """Microseconds a sample, by whether times are kept."""
    first, second = (
        ["-F", 997, "--interval", "4s", *([] if keeps else ["--no-times"])] for keeps in order
    )
    stem = folder / f"store-{order[0]}"
    with daemon_on(group, stem, first) as one, daemon_on(group, Path(f"{stem}-2"), second) as two:
        two.await_intervals(2)
        time.sleep(1)
        before = [cost_of(one), cost_of(two)]
        time.sleep(12)
        after = [cost_of(one), cost_of(two)]
    return {
        keeps: 1e6 * (end[0] - start[0]) / (end[1] - start[1])
        for keeps, start, end in zip(order, before, after, strict=True)
    }


def cpu_row(group: Cgroup, folder: Path) -> Row:
    rounds = [sample_costs(group, folder, order) for order in ([True, False], [False, True])]
    timed, untimed = (Figure([each[keeps] for each in rounds], "µs") for keeps in (True, False))
    added = 100 * (timed.median / untimed.median - 1)
    return Row(
        "sample times: added to the daemon's CPU time, at 997 Hz on mixed programs",
        Figure([added], "%"),
        {"a sample with times": timed, "with --no-times": untimed},
        "at most 10%",
        added <= 10,
    )


def sample_count(profile: Path) -> int:
    return int(call([FLAMEAGENT, "top", "-q", "-n", 1, profile]).split()[0].replace(",", ""))


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    end = next(i for i in range(at, len(data)) if data[i] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[at:end])), end


def last_field(message: bytes, number: int) -> bytes:
    found, at = b"", 0
    while at < len(message):
        tag, at = read_varint(message, at)
        value, at = read_varint(message, at)
        if tag & 7 == 2:
            found = message[at : at + value] if tag >> 3 == number else found
            at += value
    return found


def bytes_row(store: Path) -> Row:
    interval = max(store.glob("*/*.pb.gz"), key=lambda path: path.stat().st_size)
    whole = gzip.decompress(interval.read_bytes())
    times = last_field(last_field(whole, 2), 100)
    if not times:
        raise RuntimeError(f"{interval} has no times")
    sizes = [len(gzip.compress(data, 6)) for data in (whole, whole.replace(times, b""))]
    added = (sizes[0] - sizes[1]) / sample_count(interval)
    return Row(
        "sample times: bytes for each sample of a stored minute at 99 Hz",
        Figure([added], "B"),
        {"the whole sample": Figure([interval.stat().st_size / sample_count(interval)], "B")},
        "at most 3",
        added <= 3,
    )


def heat_map_rows(group: Cgroup, folder: Path) -> Iterator[Row]:
    capture, page = folder / "fast.pb.gz", folder / "million.heatmap.html"
    call([FLAMEAGENT, "attach", "--cgroup", group.path, "-F", 5000, "-d", 10, "-o", capture])
    group.clear()
    copies = math.ceil(MILLION / sample_count(capture))
    # After a profile with no start, each file follows the one before.
    (folder / "undated.folded").write_text("start 1\n")
    call([FLAMEAGENT, "convert", folder / "undated.folded", *[capture] * copies, "-o", page])

    script = ROOT / "tests" / "bench" / "open_heat_map.js"
    seconds = json.loads(call(["node", script, page, REPEATS]))
    size = f"{copies * sample_count(capture):,} samples, {page.stat().st_size / 1e6:.1f} MB"
    for key, what, most in [
        ("open", f"opens ({size})", 1),
        ("drag", "answers a drag over 40% of it", 0.1),
        ("diff", "answers a second such drag with the diff", 0.1),
    ]:
        figure = Figure(seconds[key], "s")
        yield Row(f"heat map: {what}", figure, {}, f"at most {most} s", figure.median <= most)


def run(folder: Path) -> Iterator[Row]:
    with own_cgroup() as group:
        start_mix(group)
        # It stores its one interval when it is stopped.
        with daemon_on(group, folder / "minute", ["--interval", "1d"]):
            started = time.monotonic()
            cpu = cpu_row(group, folder)
            time.sleep(max(0, started + 60 - time.monotonic()))
        yield cpu
        yield bytes_row(folder / "minute")
        yield from heat_map_rows(group, folder)
