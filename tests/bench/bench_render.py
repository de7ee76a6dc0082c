"""Flame graphs: the time to write one, beside flamegraph.pl, and to open and zoom it in Chromium.

The input is a seeded random call tree of 200,000 frames: once with 5,000 functions, as in a large
program, and once with a name for each frame, which is the worst case for us and the one opened.
Both programs get the same folded file and their default options, and take turns. Opening is timed
from the start of navigation in a new tab of a running browser, and zooming from a click half a
second later, each until the browser has drawn a frame with the result.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from harness import FLAMEAGENT, REPEATS, Figure, Row, call, measure

FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
FRAMES = 200_000
DEEPEST = 40


def write_stacks(path: Path, functions: int) -> None:
    """Branches split their frames unevenly, so there are wide boxes and a fringe of thin ones."""
    chance = random.Random(1)
    pending = [("main", 1, FRAMES - 1)]
    made = 0
    with path.open("w") as out:
        while pending:
            stack, depth, left = pending.pop()
            if not left or chance.random() < 0.2:
                out.write(f"{stack} {chance.randint(1, 9)}\n")
            while left:
                size = chance.randint((left + 1) // 2, left) if depth < DEEPEST - 1 else 1
                made += 1
                name = f"module{made % functions % 97}::work_{made % functions}"
                pending.append((f"{stack};{name}", depth + 1, size - 1))
                left -= size


def browse(graph: Path) -> dict[str, Figure]:
    printed = call(["node", Path(__file__).with_name("open_graph.js"), graph, REPEATS])
    return {step: Figure(seconds, "s") for step, seconds in json.loads(printed).items()}


def compare_writing(folder: Path, functions: int) -> Row:
    write_stacks(folder / "stacks.folded", functions)
    convert = [FLAMEAGENT, "convert", "stacks.folded", "-o", "ours.svg"]
    perl = ["perl", FLAMEGRAPH_PL, "stacks.folded"]
    ours, theirs = Figure([], "s"), Figure([], "s")
    for _ in range(REPEATS):
        ours.values.append(measure(convert, folder).seconds)
        theirs.values.append(measure(perl, folder, folder / "theirs.svg").seconds)
    return Row(
        f"folded to SVG, {FRAMES:,} frames of {functions:,} functions",
        ours,
        {"flamegraph.pl": theirs},
        "15 times as fast as flamegraph.pl",
        theirs.median >= 15 * ours.median,
    )


def run(folder: Path) -> Iterator[Row]:
    yield compare_writing(folder, 5_000)
    yield compare_writing(folder, FRAMES)

    times = browse(folder / "ours.svg")
    for step, limit in (("open", 1), ("zoom", 0.1)):
        yield Row(
            f"{step} a graph of {FRAMES:,} frames and as many functions in Chromium",
            times[step],
            {},
            f"at most {limit} s",
            times[step].median <= limit,
        )
