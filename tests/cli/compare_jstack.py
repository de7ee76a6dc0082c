"""compare_jstack.py JSTACK FOLDED PREFIX: prints how many threads of that prefix have, as their
heaviest stack, the Java frames and lines that jstack shows. Fails on the first that differs."""

import re
import sys
from pathlib import Path

dump, folded, prefix = sys.argv[1:]
stacks = [line.rsplit(" ", 1) for line in Path(folded).read_text().splitlines()]
threads = re.findall(rf'^"({prefix}[^"]*)"(.*?)\n\n', Path(dump).read_text(), re.M | re.S)

for name, text in threads:
    expected = []
    for method, place in re.findall(r"\tat (.*)\((.*)\)", text):
        method = re.sub(r"\$\$Lambda[$/][^.]*", "$$Lambda", method)
        line = re.search(r"\w+\.java:\d+", place)
        expected.append((method, line[0] if line else None))
    stack = max((int(count), stack) for stack, count in stacks if stack.startswith(f"{name};"))[1]
    found = [
        (frame[1], frame[2])
        for frame in (
            re.fullmatch(r"([\w$]+(?:\.[\w$]+)+)(?: \(?(\w+\.java:\d+)\)?| .*)?", frame)
            for frame in reversed(stack.split(";")[1:])
        )
        if frame and not re.search(r"\.(part|isra|constprop|cold)\b", frame[1])
    ]
    if found != expected:
        sys.exit(f"{name}:\njstack has {expected}\nwe have {found}\nin {stack}")
print(len(threads))
