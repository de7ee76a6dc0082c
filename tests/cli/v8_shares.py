"""usage: v8_shares.py OURS.folded THEIRS.folded

Prints the percentage of our JavaScript frames that are named, and the most points by which one of
the ten hottest functions differs in self share from a converted .cpuprofile. A function's self time
includes the native code that it calls, but not the collector, which V8 counts apart. Start-up
and exit are left out, since only one side sees each.
"""

import re
import sys
from collections import Counter
from pathlib import Path

FUNCTION = re.compile(r"(.* \S+:\d+:\d+)_\[[ij]\]")
UNNAMED = ("[jit]_[j]", "Builtins_InterpreterEntryTrampoline")
LEFT_OUT = re.compile(
    r"Heap::CollectGarbage|IncrementalMarking::|internal/(main|bootstrap)/|reallyExit"
)


def stacks(path: Path) -> list[tuple[str, int]]:
    lines = (line.rsplit(" ", 1) for line in path.read_text(errors="replace").splitlines())
    return [(stack, int(count)) for stack, count in lines]


def named_percent(path: Path) -> float:
    named = unnamed = 0
    for stack, count in stacks(path):
        for frame in stack.split(";"):
            unnamed += count * (frame in UNNAMED)
            named += count * (frame not in UNNAMED and frame.endswith(("_[j]", "_[i]")))
    return 100 * named / (named + unnamed)


def self_percents(path: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for stack, count in stacks(path):
        functions = [found[1] for found in map(FUNCTION.fullmatch, stack.split(";")) if found]
        if functions and not LEFT_OUT.search(stack):
            counts[functions[-1]] += count
    return Counter({name: 100 * count / counts.total() for name, count in counts.items()})


def largest_gap(ours: Path, theirs: Path) -> float:
    mine, other = self_percents(ours), self_percents(theirs)
    hottest = {name for side in (mine, other) for name, _ in side.most_common(10)}
    for name in sorted(hottest, key=lambda name: -mine[name]):
        print(f"{mine[name]:5.1f} {other[name]:5.1f} {name}", file=sys.stderr)
    return max(abs(mine[name] - other[name]) for name in hottest)


if __name__ == "__main__":
    ours, theirs = map(Path, sys.argv[1:])
    print(f"{named_percent(ours):.2f} {largest_gap(ours, theirs):.2f}")
