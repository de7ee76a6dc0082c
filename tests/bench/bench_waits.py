"""What --wall and --wakers add to a context switch, of a target and of a bystander.

Two threads on one CPU wake each other through pipes, so each switch comes with one wake-up.
bpftrace does the least that the job takes: it times each wait, and keeps stacks for all of them.
"""

import subprocess
import time

from bench_sampler import compile_workload, cpu_added, traced
from harness import FLAMEAGENT, Row, measure, repeat, words

ROUND_TRIPS = 300_000
PER_SWITCH = 1e9 / (2 * ROUND_TRIPS)

LEAVE = "tracepoint:sched:sched_switch /pid == cpid/ { @since[tid] = nsecs; %s }"
WAKE = "tracepoint:sched:sched_waking /@since[args->pid]/ { %s }"
WAITED = "sum(nsecs - @since[args->pid]);"
KINDS = {
    "--wall": LEAVE % "@[kstack, ustack] = count();" + WAKE % f"@blocked = {WAITED}",
    "--off-cpu --wakers": LEAVE % "@[kstack, ustack] = count();"
    + WAKE % f"@wakers[kstack, ustack] = {WAITED}",
}


def target_row(folder, waits, options, script):
    def commands(count):
        job = [*waits, count]
        ours = [FLAMEAGENT, "run", *options.split(), "-o", "out.svg", *job]
        return {"ours": ours, "bpftrace": traced(script, job)}

    steps = {name: [command] for name, command in commands(ROUND_TRIPS).items()}
    added = cpu_added(folder, [*waits, ROUND_TRIPS], steps, "ns", PER_SWITCH)
    for name, idle in commands(1).items():
        start_up = measure(idle, folder).cpu_seconds * PER_SWITCH
        added[name].values = [value - start_up for value in added[name].values]

    ours = added.pop("ours")
    met = ours.median <= added["bpftrace"].median
    return Row(f"CPU that {options} adds to a context switch", ours, added, "no more", met)


def bystander_row(folder, waits):
    def switch_ns():
        return measure([*waits, ROUND_TRIPS], folder).cpu_seconds * PER_SWITCH

    def beside_capture():
        watch = [FLAMEAGENT, "run", "-q", "--wall", "--wakers", "-o", "idle.svg", "cat"]
        with subprocess.Popen(words(watch), cwd=folder, stdin=subprocess.PIPE):
            time.sleep(1)
            return switch_ns()

    added = repeat(lambda: beside_capture() - switch_ns(), "ns")
    alone = repeat(switch_ns, "ns")
    what = "CPU that --wall --wakers adds to a bystander's context switch"
    met = added.median <= alone.median / 5
    return Row(what, added, {"the switch alone": alone}, "at most a fifth of that", met)


def run(folder):
    waits = ["/usr/bin/taskset", "-c", 0, compile_workload(folder, "waits"), "switches"]
    for options, script in KINDS.items():
        yield target_row(folder, waits, options, script)
    yield bystander_row(folder, waits)
