"""What sampling costs, beside perf, bpftrace and py-spy.

Time in BPF is the kernel's own account (BPF_ENABLE_STATS) of our program, read from its fdinfo.
The cost of a frame is the difference between a deep and a shallow stack, so it leaves out what a
sample costs whatever its depth. "CPU added" is all the CPU time of a fixed job, its profiler and
any later step, less that of the job alone; interrupts are charged to the job that they interrupt.
Memory is the peak resident size plus the kernel's account of our maps.

One job is a single recursive stack, which is our best case: after the first sample every stack is
known. The other is a real compile, with new stacks throughout and large binaries to read. We go on
to a finished SVG, whereas `perf record -g` stops at its file, and cuts the compiler's stacks.
`--call-graph dwarf` costs by the byte copied, so the recursion gets the least that holds its stack.
The compile gets both perf's default, which cuts its deeper stacks, and the most that perf allows.
"""

import ctypes
import os
import re
import struct
import subprocess
import time
from pathlib import Path

from harness import (
    FLAMEAGENT,
    LARGEST_STACK_COPY,
    PERF_RECORD,
    PERF_SCRIPT,
    REGEX_SOURCE,
    REPEATS,
    TOOLS,
    WORKLOADS,
    Command,
    Figure,
    Row,
    call,
    dwarf_options,
    measure,
    repeat,
    words,
)

SYS_BPF, BPF_ENABLE_STATS = 321, 32
PROG_TYPE_PERF_EVENT = 7
JOB_SECONDS = 10
ROUND_TRIPS = 1_000_000
COST_HZ = 4999


def compile_workload(folder, name, *flags, source=None):
    source = source or WORKLOADS / f"{name}.c"
    call(
        ["cc", "-D_GNU_SOURCE", "-O2", "-pthread", "-I", WORKLOADS, *flags, "-o", name, source],
        folder,
    )
    return folder / name


def bpf_facts(pid):
    """The fdinfo of each of a process's BPF programs and maps, each once."""
    found = {}
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            facts = dict(re.findall(r"^(\w+):\s+(\d+)$", file.read_text(), re.M))
        except FileNotFoundError:
            continue
        if "prog_type" in facts or "map_type" in facts:
            found[facts.get("prog_id"), facts.get("map_id")] = {k: int(v) for k, v in facts.items()}
    return list(found.values())


def child_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0]


def tick_ns(folder, workload):
    """Nanoseconds in our BPF program for each tick of the workload, on warm tables."""
    attr = ctypes.create_string_buffer(struct.pack("I", 0), 8)
    stats = ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, attr, 8)
    command = [FLAMEAGENT, "run", "-q", "-F", 999, "-o", "out.folded", *workload]
    with subprocess.Popen(words(command), cwd=folder) as agent:
        readings = []
        for _ in range(2):
            time.sleep(1)
            (tick,) = [
                f for f in bpf_facts(agent.pid) if f.get("prog_type") == PROG_TYPE_PERF_EVENT
            ]
            ran_ns = int(Path(f"/proc/{child_of(agent.pid)}/schedstat").read_text().split()[0])
            readings.append((tick["run_time_ns"], ran_ns * 999 / 1e9))
    os.close(stats)
    (ns_before, ticks_before), (ns_after, ticks_after) = readings
    return (ns_after - ns_before) / (ticks_after - ticks_before)


def frame_ns(folder, deep, shallow, frames):
    return repeat(lambda: (tick_ns(folder, deep) - tick_ns(folder, shallow)) / frames, "ns")


def write_chain(path, length=500, padding=40):
    """`length` different functions that call one another, far apart among many others."""
    lines = ["#include <stdlib.h>", '#include "spin.h"']
    lines.append("OWN_FRAME void f0(double s) { SPIN_FOR(s); }")
    for i in range(1, length + 1):
        body = f"volatile char p[{16 + i % 7 * 16}]; p[0] = 0; f{i - 1}(s); p[1] = p[0];"
        lines.append(f"OWN_FRAME void f{i}(double s) {{ {body} }}")
        filler = r".cfi_startproc\npush %rbx\n.cfi_def_cfa_offset 16\npop %rbx\n"
        filler += r".cfi_def_cfa_offset 8\nret\n.cfi_endproc\n"
        lines.append(f'__asm__(".text\\n.rept {padding * 5}\\n{filler}.endr");')
    lines.append(f"int main(int n, char **v) {{ (n > 2 ? f1 : f{length})(atof(v[1])); return 0; }}")
    path.write_text("\n".join(lines))
    return path


def frame_rows(folder):
    deep = compile_workload(folder, "deep", "-fno-omit-frame-pointer")
    ours = frame_ns(folder, [deep, 1000, 2.3], [deep, 1, 2.3], 999)
    peers = {"perf record -g, bpftrace": "stop at 127 frames"}
    yield Row(
        "BPF time a frame, in a recursion 1,000 deep",
        ours,
        peers,
        "at most 25 ns",
        ours.median <= 25,
    )

    source = write_chain(folder / "chain.c")
    chain = compile_workload(folder, "chain", "-fno-toplevel-reorder", source=source)
    ours = frame_ns(folder, [chain, 2.3], [chain, 2.3, "shallow"], 499)
    what = "BPF time a frame, 500 different functions among 100,000, no frame pointers"
    yield Row(what, ours, {}, "at most 60 ns", ours.median <= 60)


def cpu_added(folder, job, profilers, unit="s", scale=1):
    """Each repeat runs the job alone and under each profiler, so that drift hits all alike."""
    added = {name: Figure([], unit) for name in profilers}
    for _ in range(REPEATS):
        alone = measure(job, folder).cpu_seconds
        for name, steps in profilers.items():
            used = sum(measure(step, folder).cpu_seconds for step in steps)
            added[name].values.append((used - alone) * scale)
    return added


def cost_rows(folder, what, job, stack_sizes, other_peers):
    record = [*PERF_RECORD, "-F", COST_HZ, "-o", "perf.data"]
    script = [*PERF_SCRIPT, "-i", "perf.data", "-F", "comm,ip,sym"]
    dwarf = {
        f"perf record --call-graph dwarf,{size} and perf script": [
            [*record, *dwarf_options(size), *job],
            script,
        ]
        for size in stack_sizes
    }
    profilers = {
        "ours": [[FLAMEAGENT, "run", "-F", COST_HZ, "-o", "out.svg", *job]],
        "perf record -g": [[*record, "-g", *job]],
        "with perf script": [[*record, "-g", *job], script],
    }
    added = cpu_added(folder, job, profilers | other_peers | dwarf)
    ours = added.pop("ours")
    unwinders = {name: added.pop(name) for name in dwarf}
    what = f"CPU added at {COST_HZ:,} Hz to {what}, up to the finished SVG"
    met = ours.median <= added["perf record -g"].median
    target = "at most what perf record -g adds"
    yield Row(f"{what}, beside frame pointers", ours, added, target, met)
    met = all(ours.median <= figure.median / 3 for figure in unwinders.values())
    target = "at most a third of what --call-graph dwarf adds"
    yield Row(f"{what}, beside DWARF unwinding", ours, unwinders, target, met)


def unavoidable_row(folder: Path, what: str, job: Command) -> Row:
    """What is spent before the first table or symbol of the job's binaries is read."""

    def in_job(*profiler: str | Path | int) -> float:
        call([*profiler, "/usr/bin/time", "-f", "%U %S", "-o", "job.txt", *job], folder)
        return sum(map(float, (folder / "job.txt").read_text().split()))

    ours, perf = Figure([], "s"), Figure([], "s")
    for _ in range(REPEATS):
        alone = in_job()
        ours.values.append(in_job(FLAMEAGENT, "run", "-F", COST_HZ, "-o", "out.svg") - alone)
        perf.values.append(in_job(*PERF_RECORD, "-F", COST_HZ, "-g") - alone)
    idle = [FLAMEAGENT, "run", "true"], ["cat", "/proc/kallsyms"]
    start, symbols = (repeat(lambda c=c: measure(c, folder).cpu_seconds, "s") for c in idle)
    return Row(
        f"CPU added at {COST_HZ:,} Hz to {what}, before any of its binaries is read",
        f"{ours} in interrupts and BPF, {start} to start, {symbols} for the kernel's symbols",
        {"perf record -g, in interrupts": perf},
        "none",
        True,
    )


def compile_rows(folder):
    (folder / "regex.cc").write_text(REGEX_SOURCE)
    job = ["g++", "-O2", "-c", "regex.cc"]
    what = f"`g++ -O2` of a file that uses `<regex>` ({measure(job, folder).cpu_seconds:.1f} s)"
    yield from cost_rows(folder, what, job, [8192, LARGEST_STACK_COPY], {})
    yield unavoidable_row(folder, what, job)


def recursion_rows(folder):
    steady = compile_workload(folder, "steady", "-fno-omit-frame-pointer")
    rounds = int(1e9 * JOB_SECONDS / measure([steady, 1, 10**9], folder).cpu_seconds)
    job = [steady, 60, rounds]
    script = f"profile:hz:{COST_HZ} /pid == cpid/ {{ @[kstack, ustack] = count(); }}"
    bpftrace = {"bpftrace": [["bpftrace", "-e", script, "-c", " ".join(words(job))]]}
    what = f"one recursive stack 60 deep ({JOB_SECONDS} s)"
    yield from cost_rows(folder, what, job, [2048], bpftrace)


def memory_mb(folder, workload):
    command = ["/usr/bin/time", "-f", "%M", "-o", "peak.txt", FLAMEAGENT, "run", "-q", *workload]
    with subprocess.Popen(words(command), cwd=folder) as timer:
        time.sleep(0.7)
        maps = [facts for facts in bpf_facts(child_of(timer.pid)) if "map_type" in facts]
    in_maps = sum(facts["memlock"] for facts in maps)
    return (int((folder / "peak.txt").read_text()) * 1024 + in_maps) / 1e6, maps


def footprint_rows(folder):
    ours = repeat(lambda: measure([FLAMEAGENT, "run", "true"], folder).seconds, "s", 9)
    perf = repeat(lambda: measure([*PERF_RECORD, "-g", "true"], folder).seconds, "s", 9)
    yield Row(
        "Time to profile `true`",
        ours,
        {"perf record -g": perf},
        "at most 0.3 s",
        ours.median <= 0.3,
    )

    job = [folder / "deep", 60, 1]
    ours = repeat(lambda: memory_mb(folder, job)[0], "MB")
    script = "profile:hz:997 /pid == cpid/ { @[kstack, ustack] = count(); }"
    commands = {
        "perf record -g": [*PERF_RECORD, "-F", 997, "-g", *job],
        "bpftrace": ["bpftrace", "-e", script, "-c", " ".join(words(job))],
    }
    peers = {name: Figure([measure(c, folder).peak_mb], "MB") for name, c in commands.items()}
    yield Row(
        "Memory to profile a small program, with our BPF maps",
        ours,
        peers,
        "at most 40 MB",
        ours.median <= 40,
    )

    # What grows with the CPUs: array slots, two count maps' buckets, a perf ring, the BPF rings.
    arrays = [m for m in memory_mb(folder, job)[1] if m["map_type"] == 2 and m["max_entries"] > 1]
    per_cpu = (sum(m["value_size"] for m in arrays) + 2 * 512 * 16 + (68 + 64) * 1024) / 1e6
    what = "Memory for each further CPU, worked out from the maps' sizes"
    yield Row(what, Figure([per_cpu], "MB"), {}, "at most 0.25 MB", per_cpu <= 0.25)


def python_rows(folder):
    (folder / "job.py").write_text(
        "def down(n):\n    return down(n - 1) if n else sum(i * i for i in range(1000))\n"
        "for _ in range(25000):\n    down(20)\n"
    )
    job = ["/usr/bin/python3", "job.py"]
    # py-spy does not wait for its child, whose CPU time would then be missing.
    reap = ["/usr/bin/python3", Path(__file__).with_name("reap.py")]
    spy = [*reap, TOOLS / "py-spy/bin/py-spy", "record", "-r", 997, "-o", "spy.svg"]
    added = cpu_added(
        folder,
        job,
        {
            "ours": [[FLAMEAGENT, "run", "-o", "out.svg", *job]],
            "py-spy --native": [[*spy, "--native", "--", *job]],
            "py-spy --nonblocking, without native frames": [[*spy, "--nonblocking", "--", *job]],
        },
    )
    ours = added.pop("ours")
    met = ours.median <= added["py-spy --native"].median / 3
    what = "CPU added at 997 Hz to a Python program, for Python and native frames"
    yield Row(what, ours, added, "at most a third of what py-spy --native adds", met)


def traced(script, command):
    mount = 'mount -t tracefs none /sys/kernel/tracing; exec "$@"'
    bpftrace = ["bpftrace", "-e", script, "-c", " ".join(words(command))]
    return ["unshare", "-m", "sh", "-c", mount, "-", *bpftrace]


def off_cpu_rows(folder):
    """We time every wait but walk only some, so bpftrace is tried at our share of walks too."""
    switches = 2 * ROUND_TRIPS
    waits = ["/usr/bin/taskset", "-c", 0, compile_workload(folder, "waits"), "switches"]
    job = [*waits, ROUND_TRIPS]
    profile = [FLAMEAGENT, "run", "--off-cpu", "-o", "out.svg"]
    printed = call([*profile, "/usr/bin/time", "-f", "%w waits", *job], folder)
    skipped = re.search(r"([\d,]+) switches skipped", printed)
    blocked = int(re.findall(r"(\d+) waits", printed)[0])
    walks = blocked - int(skipped[1].replace(",", "") if skipped else 0)
    one_in = round(switches / max(walks, 1))

    def trace(condition, command):
        script = f"tracepoint:sched:sched_switch /{condition}/ {{ @[kstack, ustack] = count(); }}"
        return traced(script, command)

    like = f"bpftrace, counting the stacks of 1 switch in {one_in:,}"
    conditions = {
        like: f"pid == cpid && rand % {one_in} == 0",
        "bpftrace, counting the stacks of all": "pid == cpid",
    }
    profilers = {name: [trace(condition, job)] for name, condition in conditions.items()}
    added = cpu_added(folder, job, {"ours": [[*profile, *job]]} | profilers, "ns", 1e9 / switches)

    def less_start_up(figure, idle_command):
        start_up = measure(idle_command, folder).cpu_seconds * 1e9 / switches
        return Figure([value - start_up for value in figure.values], "ns")

    idle = [*waits, 1]
    ours = less_start_up(added["ours"], [*profile, *idle])
    peers = {
        name: less_start_up(added[name], trace(condition, idle))
        for name, condition in conditions.items()
    }
    what = f"CPU that --off-cpu adds to a context switch, walking the stacks of 1 in {one_in:,}"
    target = "no more than bpftrace adds with as many walks"
    yield Row(what, ours, peers, target, ours.median <= peers[like].median)


def run(folder):
    for rows in (
        frame_rows,
        compile_rows,
        recursion_rows,
        footprint_rows,
        python_rows,
        off_cpu_rows,
    ):
        yield from rows(folder)
