"""How fast a JFR recording is read, and how that grows with the input.

javac compiles the same sources over and over, recorded with the JDK's `profile` settings, whole
stacks and a sample every millisecond. `jfr print` gets only the execution samples to print, with
their whole stacks, and its text is dropped. For growth, the recording is repeated ten times.
"""

from collections.abc import Iterator
from pathlib import Path

from bench_import import growth_rows, speed_row
from harness import WORKLOADS, Row, call, wall_time

SOURCES = sorted((WORKLOADS / "hotspot").glob("*.java"))
COMPILES = 150
SPEEDUP = 10
FLAGS = [
    "-XX:FlightRecorderOptions=stackdepth=2048",
    "-XX:StartFlightRecording=settings=profile,filename=javac.jfr,jdk.ExecutionSample#period=1ms",
]


def run(folder: Path) -> Iterator[Row]:
    path = folder / "javac.jfr"
    call(["javac", "-d", ".", *SOURCES], folder)
    call(["java", *FLAGS, f"-Dcompiles={COMPILES}", "Compile", "-d", "out", *SOURCES], folder)
    printing = ["jfr", "print", "--events", "jdk.ExecutionSample", "--stack-depth", 2048, path]
    yield speed_row("JFR to folded", path, "jfr print", wall_time(printing, folder), SPEEDUP)
    yield from growth_rows("JFR", path, path.read_bytes())
