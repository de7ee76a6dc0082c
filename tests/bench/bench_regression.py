"""How often `diff --fail-slower 5` catches a 10% regression, and how often it fails unchanged code.

The program is Debian's CPython, tokenizing a module of its standard library 36 times. It has three
checkouts: base, an equal one, and one with a line added that does every ninth pass twice. With the
interpreter's start, that costs 10% more; the row has the measured mean. A trial records each five
times with `run`, in turns, and compares the last two with base, as the recipe in docs/diffs.md
does. No trial shares a run with another. TRIALS sets their number.
"""

import os
import re
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import FLAMEAGENT, Figure, Row, call, words

TRIALS = int(os.environ.get("TRIALS", "20"))
RUNS = 5
TRIPPED = 3

PROGRAM = """\
import tokenize


def count_tokens():
    with open(tokenize.__file__, "rb") as source:
        return sum(1 for _ in tokenize.tokenize(source.readline))


def retry():
    return count_tokens()


def main():
    for number in range(36):
        count_tokens()
        {change}


main()
"""
CHECKOUTS = {
    "base": PROGRAM.format(change=""),
    "same": PROGRAM.format(change=""),
    "slower": "# Retries.\n" + PROGRAM.format(change="number % 9 or retry()"),
}


@dataclass
class Verdict:
    failed: bool
    growth: float
    noise: float
    names_retry: bool


def record(folder: Path, trial: int) -> None:
    for number in range(RUNS):
        for name in CHECKOUTS:
            output = f"{name}-{trial}-{number}.pb.gz"
            program = ["/usr/bin/python3", "-IS", folder / name / "app.py"]
            call([FLAMEAGENT, "run", "-q", "-o", output, *program], folder)


def judge(folder: Path, trial: int, name: str) -> Verdict:
    command = [FLAMEAGENT, "diff", "--compare", "count", "--fail-slower", "5", "-o", "change.svg"]
    command += [f"--before=base-{trial}-{number}.pb.gz" for number in range(RUNS)]
    command += [f"--after={name}-{trial}-{number}.pb.gz" for number in range(RUNS)]
    done = subprocess.run(words(command), cwd=folder, capture_output=True, text=True, check=False)
    figures = re.search(r"(grew|fell) by ([\d.]+)% \(noise: ±([\d.]+)%", done.stderr)
    if done.returncode not in (0, TRIPPED) or not figures:
        raise RuntimeError(f"diff: exit {done.returncode}: {done.stderr[-500:]}")
    return Verdict(
        done.returncode == TRIPPED,
        float(figures[2]) * (1 if figures[1] == "grew" else -1),
        float(figures[3]),
        "the rise is in retry " in done.stderr,
    )


def run(folder: Path) -> Iterator[Row]:
    for name, source in CHECKOUTS.items():
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "app.py").write_text(source)

    slower: list[Verdict] = []
    same: list[Verdict] = []
    for trial in range(TRIALS):
        record(folder, trial)
        slower.append(judge(folder, trial, "slower"))
        same.append(judge(folder, trial, "same"))

    caught = [verdict for verdict in slower if verdict.failed]
    alarms = sum(verdict.failed for verdict in same)
    yield Row(
        f"10% regressions that `--fail-slower 5` catches, with {RUNS} runs a side",
        f"{len(caught)} of {TRIALS}, {sum(v.names_retry for v in caught)} naming the new function; "
        f"mean growth {statistics.mean(v.growth for v in slower):.1f}%, "
        f"noise ±{Figure([v.noise for v in slower], '%')}",
        {},
        "19 of 20",
        len(caught) * 20 >= TRIALS * 19,
    )
    yield Row(
        "its false alarms on unchanged code",
        f"{alarms} of {TRIALS}",
        {},
        "at most 1 of 20",
        alarms * 20 <= TRIALS,
    )
