"""usage: compare_trace.py FOLDED TRACE

Fails unless 99% of the samples have the callers of `spin` that the language's own backtrace has,
which is a line `name:line` for each, outermost first.
"""

import re
import sys
from pathlib import Path


def is_same(frame, expected):
    name, _, line = expected.rpartition(":")
    ours, path, our_line = re.fullmatch(
        r"(.*?)(?: \(([^ ]*|\(eval \d+\)):(\d+)\))?", frame
    ).groups()

    # Ruby names a method's class only from 3.4, and gives one of its own the line of its caller.
    has_line = path and not path.startswith("<internal:")
    bare = re.sub(r"[A-Z][\w:]*[#.]", "", ours)
    return name in (ours, bare) and (not has_line or line == our_line)


def main():
    trace = Path(sys.argv[2]).read_text().splitlines()
    exact = total = 0
    for line in Path(sys.argv[1]).read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = stack.split(";")
        total += int(count)
        reaches_spin = len(frames) > len(trace) and "spin (" in frames[len(trace)]
        if reaches_spin and all(map(is_same, frames, trace)):
            exact += int(count)
        else:
            print(f"{len(frames)} frames: {line[:300]} ... {line[-200:]}")
    print(f"{sys.argv[1]}: {exact} of {total} have the {len(trace)} frames of {trace[:9]}")
    return total < 150 or exact < 0.99 * total


sys.exit(main())
