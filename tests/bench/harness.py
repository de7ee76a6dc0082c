"""What the benchmarks share: running commands, measuring them, and the rows that they report.

A benchmark is a file bench_NAME.py with a function run(folder) that yields Rows.
"""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
FLAMEAGENT = BUILD / "flameagent"
WORKLOADS = ROOT / "tests" / "workloads"
TOOLS = Path(os.environ.get("FLAMEAGENT_TOOLS", "/var/cache/flameagent-tools"))
REPEATS = int(os.environ.get("REPEATS", "3"))

Command = Sequence[str | Path | int]

# perf at its fastest: no second pass for build ids, no copies of binaries in ~/.debug, no thread
# that waits a second for news of BPF programs, and no addr2line for inlined frames.
PERF_RECORD = ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock"]
PERF_SCRIPT = ["perf", "script", "--no-inline", "--max-stack", "1024"]
LARGEST_STACK_COPY = 65528
REGEX_SOURCE = (
    "#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex(s)); }\n"
)


@dataclass
class Figure:
    """Repeated measurements of one thing."""

    values: list[float]
    unit: str

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __str__(self) -> str:
        text = f"{number(self.median)} {self.unit}".strip()
        if len(self.values) > 1:
            text += f" ({number(min(self.values))}–{number(max(self.values))})"
        return text


@dataclass
class Row:
    what: str
    ours: Figure | str
    peers: dict[str, Figure | str]
    target: str
    met: bool


@dataclass
class Usage:
    """What a command and the children that it waited for used."""

    seconds: float
    cpu_seconds: float
    peak_mb: float


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def dwarf_options(stack_bytes: int) -> list[str]:
    """For `perf record`, with a ring that is large enough for such copies of the stack."""
    return ["--call-graph", f"dwarf,{stack_bytes}", "-m", "32M"]


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def call(command: Command, folder: Path | None = None) -> str:
    """Runs a command that must succeed, and returns what it printed on either stream."""
    done = subprocess.run(words(command), cwd=folder, capture_output=True, check=False)
    printed = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        raise RuntimeError(f"{' '.join(words(command))}: exit {done.returncode}: {printed[-500:]}")
    return printed


def measure(command: Command, folder: Path, output: Path | None = None) -> Usage:
    """Runs a command that must succeed, with its standard output in `output` or dropped."""
    # Through time(1): the peak memory of our own child would start at this interpreter's.
    timed = ["/usr/bin/time", "-f", "%M", "-o", folder / "peak.txt", *command]
    with open(output or os.devnull, "wb") as out, open(folder / "stderr.txt", "wb") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(words(timed), cwd=folder, stdout=out, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        reason = (folder / "stderr.txt").read_text(errors="replace")[-500:]
        raise RuntimeError(f"{' '.join(words(command))}: exit {child.returncode}: {reason}")
    peak_mb = int((folder / "peak.txt").read_text()) * 1024 / 1e6
    return Usage(seconds, usage.ru_utime + usage.ru_stime, peak_mb)


def repeat(take: Callable[[], float], unit: str, times: int = REPEATS) -> Figure:
    return Figure([take() for _ in range(times)], unit)


def wall_time(command: Command, folder: Path, times: int = REPEATS) -> Figure:
    return repeat(lambda: measure(command, folder).seconds, "s", times)
