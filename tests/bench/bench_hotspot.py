"""What walking a JVM costs, beside JFR.

The cost of a frame is the difference between a deep and a shallow recursion, by the kernel's own
account of our BPF programs. The job is a fixed number of javac runs in one JVM. Its throughput
comes from the time that it reports itself, and "CPU added" is all the CPU time of the job and its
profiler, less that of the job alone. JFR samples Java threads every 10 ms, and keeps 2,048 frames,
which is the most that it allows.
"""

import ctypes
import os
import subprocess
import time
from pathlib import Path

from bench_sampler import BPF_ENABLE_STATS, SYS_BPF, bpf_facts
from harness import FLAMEAGENT, REPEATS, WORKLOADS, Figure, Row, call, measure, repeat, words

SOURCES = sorted((WORKLOADS / "hotspot").glob("*.java"))
COMPILES = int(os.environ.get("COMPILES", "150"))
HZ = 199
JFR = [
    "-XX:FlightRecorderOptions=stackdepth=2048",
    "-XX:StartFlightRecording=settings=none,filename=out.jfr,"
    "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=10ms",
]


def java_tick_ns(folder, mode, depth):
    """Nanoseconds in our BPF programs for each tick of a recursion, once its stacks are known."""
    stats = ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, bytes(8), 8)
    java = ["java", mode, "-cp", ".", "Recursion", depth]
    with subprocess.Popen(words(java), cwd=folder, stdout=subprocess.PIPE) as jvm:
        jvm.stdout.readline()
        attach = [FLAMEAGENT, "attach", "-q", "-F", HZ, "-o", "out.folded", jvm.pid]
        with subprocess.Popen(words(attach), cwd=folder) as agent:
            readings = []
            for _ in range(2):
                time.sleep(2)
                tasks = Path(f"/proc/{jvm.pid}/task").glob("*/schedstat")
                ran_ns = sum(int(task.read_text().split()[0]) for task in tasks)
                spent_ns = sum(facts.get("run_time_ns", 0) for facts in bpf_facts(agent.pid))
                readings.append((spent_ns, ran_ns * HZ / 1e9))
            jvm.kill()
    os.close(stats)
    (ns_before, ticks_before), (ns_after, ticks_after) = readings
    return (ns_after - ns_before) / (ticks_after - ticks_before)


def frame_row(folder, what, mode):
    ours = repeat(
        lambda: (java_tick_ns(folder, mode, 1000) - java_tick_ns(folder, mode, 1)) / 999, "ns"
    )
    return Row(f"BPF time {what} Java frame, 1,000 deep", ours, {}, "≤ 150 ns", ours.median <= 150)


def run_job(folder, before=(), flags=()):
    """The seconds that the compiles took, and the CPU seconds of everything."""
    job = ["java", *flags, f"-Dcompiles={COMPILES}", "-cp", ".", "Compile", "-d", "out", *SOURCES]
    usage = measure([*before, *job], folder, folder / "job.txt")
    return float((folder / "job.txt").read_text().split()[-1]), usage.cpu_seconds


def percent_more(runs, alone, column):
    pairs = zip(runs, alone, strict=True)
    return Figure([100 * (run[column] / base[column] - 1) for run, base in pairs], "%")


def job_rows(folder):
    agent = [FLAMEAGENT, "run", "-q", "--no-runtime-flags", "-F", 99, "-o", "out.pb.gz"]
    rounds = [
        (run_job(folder), run_job(folder, before=agent), run_job(folder, flags=JFR))
        for _ in range(REPEATS)
    ]
    alone, ours, jfr = zip(*rounds, strict=True)
    lost, peer = percent_more(ours, alone, 0), percent_more(jfr, alone, 0)
    yield Row("javac's time, added at 99 Hz", lost, {"JFR": peer}, "≤ 1%", lost.median <= 1)
    added, peer = percent_more(ours, alone, 1), percent_more(jfr, alone, 1)
    yield Row(
        "CPU added to javac at 99 Hz", added, {"JFR": peer}, "≤ JFR", added.median <= peer.median
    )


def run(folder):
    (folder / "out").mkdir()
    call(["javac", "-d", ".", *SOURCES], folder)
    yield frame_row(folder, "a compiled", "-XX:TieredStopAtLevel=1")
    yield frame_row(folder, "an interpreted", "-Xint")
    yield from job_rows(folder)
