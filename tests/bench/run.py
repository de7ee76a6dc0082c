"""Runs the benchmarks named on the command line, or all, and prints one Markdown table."""

import importlib
import sys
import tempfile
import time
from pathlib import Path

from harness import Row


def print_row(row: Row) -> None:
    peers = "; ".join(f"{name}: {figure}" for name, figure in row.peers.items())
    verdict = "" if row.target == "none" else "met" if row.met else "**missed**"
    print(f"| {row.what} | {row.ours} | {peers} | {row.target} | {verdict} |", flush=True)


def main() -> int:
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    known = [file.stem.removeprefix("bench_") for file in files]
    if unknown := set(sys.argv[1:]) - set(known):
        print(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}", file=sys.stderr)
        return 2

    status = 0
    print("| what | flameagent | peers | target | |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or known:
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="flameagent-bench-") as folder:
            try:
                for row in importlib.import_module(f"bench_{name}").run(Path(folder)):
                    print_row(row)
            except (RuntimeError, OSError) as fault:
                print(f"{name} could not run: {fault}", file=sys.stderr)
                status = 1
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
