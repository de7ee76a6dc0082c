"""usage: compare_chains.py FOLDED ADDR2LINE_OUTPUT LEAST_INLINED BINARY

Compares `convert --group-by tid --lines --raw-names` with `addr2line -aif`: the names of inlined
functions, and every file and line. The outermost name is left out, since it may be any alias.
"""

import os
import re
import subprocess
import sys
from pathlib import Path


def chain(frames):
    places = [
        (os.path.basename(file), int(line)) if line.strip("0?") else None
        for _, file, line in frames
    ]
    return [name for name, _, _ in frames[1:]], places


def read_ours(path):
    frame = re.compile(r"(.*?)(?: \((.*):(\d+)\))?(?:_\[i\])?")
    chains = {}
    for line in Path(path).read_text().splitlines():
        tid, *frames = line.rsplit(" ", 1)[0].split(";")
        chains[int(re.search(r"\d+$", tid)[0])] = chain(
            [frame.fullmatch(f).groups("") for f in frames]
        )
    return [chains[tid] for tid in sorted(chains)]


def read_theirs(path):
    blocks = re.split(r"^0x\w+\n", Path(path).read_text(), flags=re.M)[1:]
    return [chain(re.findall(r"(.*)\n(.*?):([\d?]+).*\n", block)[::-1]) for block in blocks]


def agree(ours, theirs):
    # In C++, binutils calls an innermost function that has no mangled name by the symbol around it.
    if ours[0] and theirs[0] and not ours[0][-1].startswith("_Z") and theirs[0][-1] in symbols:
        return (ours[0][:-1], ours[1]) == (theirs[0][:-1], theirs[1])
    return ours == theirs


symbols = set(subprocess.check_output(["nm", "-j", sys.argv[4]], text=True).split())
ours, theirs = read_ours(sys.argv[1]), read_theirs(sys.argv[2])
assert len(ours) == len(theirs) == 1000, (len(ours), len(theirs))
wrong = [(a, b) for a, b in zip(ours, theirs, strict=True) if not agree(a, b)]
assert not wrong, f"{len(wrong)} differ, such as {wrong[0]}"
inlined = sum(bool(names) for names, _ in ours)
assert inlined >= int(sys.argv[3]), f"only {inlined} have inlined functions"
