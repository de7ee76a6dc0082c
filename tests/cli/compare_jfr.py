"""compare_jfr.py JFR FILE: fails unless flameagent reads FILE as the JDK's tool JFR prints it.

Compares each kind of event: its threads, frames, lines, counts and weights, and one slice of time.
"""

import json
import re
import subprocess
import sys
from collections import Counter
from datetime import datetime

TYPES = {
    "cpu": {"jdk.ExecutionSample": None},
    "native": {"jdk.NativeMethodSample": None},
    "jdk.ObjectAllocationSample": {"jdk.ObjectAllocationSample": "weight"},
    "tlab": {
        "jdk.ObjectAllocationInNewTLAB": "tlabSize",
        "jdk.ObjectAllocationOutsideTLAB": "allocationSize",
    },
    "monitor": {"jdk.JavaMonitorEnter": "duration"},
    "wait": {"jdk.JavaMonitorWait": "duration"},
    "park": {"jdk.ThreadPark": "duration"},
}
SUFFIXES = {"JIT compiled": "_[j]", "Inlined": "_[i]"}
jfr, path = sys.argv[1:]


def ours(*options):
    command = ["flameagent", "convert", "-q", "-o", "-", "--raw-names", "--lines", *options, path]
    done = subprocess.run([*command, "--group-by", "tid"], capture_output=True, check=False)
    stacks = Counter()
    # A root is NAME-TID. jfr garbles a name's characters past U+FFFF, so only the id is kept.
    for stack, count in re.findall(r"^(?:[^;\n]*-)?(.*) (\d+)$", done.stdout.decode(), re.M):
        stacks[stack] += int(count)
    return stacks


def frame_text(frame):
    method = frame["method"]
    text = f"{method['type']['name']}.{method['name']}{method['descriptor']}".replace(";", ":")
    line = f" (:{frame['lineNumber']})" if frame["lineNumber"] > 0 else ""
    return text + line + SUFFIXES.get(frame["type"], "")


def stack_text(values):
    thread = values.get("sampledThread") or values.get("eventThread")
    trace = values["stackTrace"] or {"truncated": False, "frames": []}
    frames = [frame_text(frame) for frame in reversed(trace["frames"])] or ["[unknown]"]
    root = str(thread["osThreadId"]) if thread else "[no tid]"
    return ";".join([root, *["[truncated]"] * trace["truncated"], *frames])


def nanoseconds(seconds):
    whole, _, fraction = seconds.partition(".")
    return int(whole) * 10**9 + int(fraction.ljust(9, "0"))


def weight(values, field):
    if field != "duration":
        return values[field] if field else 1
    minutes, seconds = re.fullmatch(r"PT(?:(\d+)M)?(?:([\d.]+)S)?", values[field]).groups("0")
    return int(minutes) * 60 * 10**9 + nanoseconds(seconds)


def time_ns(values):
    day, fraction, zone = re.fullmatch(
        r"([^.]*?)(\.\d+)?(Z|[+-]\d\d:\d\d)", values["startTime"]
    ).groups("")
    return nanoseconds(f"{datetime.fromisoformat(day + zone).timestamp():.0f}{fraction}")


def check(what, found, expected):
    if found != +expected:
        sys.exit(f"{what}: only we have {found - expected}\nonly jfr has {expected - found}")


names = ",".join(name for types in TYPES.values() for name in types)
printed = subprocess.check_output(
    [jfr, "print", "--json", "--stack-depth", "2048", "--events", names, path]
)
events = json.loads(printed)["recording"]["events"]

for option, types in TYPES.items():
    counts, weights = Counter(), Counter()
    for event in events:
        if event["type"] in types:
            counts[stack_text(event["values"])] += 1
            weights[stack_text(event["values"])] += weight(event["values"], types[event["type"]])
    check(f"counts of {option}", ours("-e", option, "--weight", "samples"), counts)
    check(f"weights of {option}", ours("-e", option), weights)
    print(option, counts.total())

with open(path, "rb") as file:
    start_ns = int.from_bytes(file.read(40)[32:], "big")
samples = [event["values"] for event in events if event["type"] == "jdk.ExecutionSample"]
middle_ms = (sorted(map(time_ns, samples))[len(samples) // 2] - start_ns) // 10**6
later = [values for values in samples if time_ns(values) - start_ns >= middle_ms * 10**6]
check("the later half", ours("--slice", f"{middle_ms}ms.."), Counter(map(stack_text, later)))
