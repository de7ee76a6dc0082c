"""usage: v8_shares.py OURS.folded THEIRS.folded NODE_VERSION

Prints the percentage of our JavaScript frames that are named, and the most points by which one of
the ten hottest functions differs in self share from a converted .cpuprofile: as our samples are,
and again with each moved to the function that V8 would blame. A function's self time includes the
native code that it calls, but not the collector, which V8 counts apart. Start-up and exit are left
out, since only one side sees each.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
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


def as_v8_sees(node_major: int, frames: list[str]) -> list[str]:
    """V8's sampler takes the interrupted code for the owner of the top frame, and does not look at
    what was inlined there (src/profiler/symbolizer.cc). So it loses the frame of a function that
    has called a builtin without one, and most leaf builtins have none. It also loses an inlined
    leaf, though no longer in node 26."""
    user = [frame for frame in frames if not frame.endswith("_[k]")]
    in_builtin = user[-1].startswith("Builtins_") and not user[-1].endswith("Handler")
    kept = user[:-1] if in_builtin else user
    if not FUNCTION.fullmatch(kept[-1]):
        return frames
    while kept[-1].endswith("_[i]") and (in_builtin or node_major < 26):
        kept.pop()
    return kept[:-1] if in_builtin else kept


def self_percents(path: Path, view: Callable[[list[str]], list[str]] = list) -> Counter[str]:
    counts: Counter[str] = Counter()
    for stack, count in stacks(path):
        frames = view(stack.split(";"))
        functions = [found[1] for found in map(FUNCTION.fullmatch, frames) if found]
        if functions and not LEFT_OUT.search(stack):
            counts[functions[-1]] += count
    return Counter({name: 100 * count / counts.total() for name, count in counts.items()})


def largest_gap(mine: Counter[str], other: Counter[str]) -> float:
    hottest = {name for side in (mine, other) for name, _ in side.most_common(10)}
    for name in sorted(hottest, key=lambda name: -mine[name]):
        print(f"{mine[name]:5.1f} {other[name]:5.1f} {name}", file=sys.stderr)
    return max(abs(mine[name] - other[name]) for name in hottest)


if __name__ == "__main__":
    ours, theirs = map(Path, sys.argv[1:3])
    major = int(sys.argv[3].lstrip("v").split(".")[0])
    views = (self_percents(ours), self_percents(ours, partial(as_v8_sees, major)))
    gaps = (f"{largest_gap(view, self_percents(theirs)):.2f}" for view in views)
    print(f"{named_percent(ours):.2f}", *gaps)
