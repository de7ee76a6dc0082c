"""What walking Ruby costs, beside rbspy, and what the script runtimes cost where none runs.

The Ruby program is RDoc, which documents a small part of the standard library and, once, a large
part. "CPU added" is all the CPU time of the program and its profiler, start-up included, less that
of the program alone in the same round. rbspy runs with --nonblocking, its cheapest mode, and shows
no native or kernel frames.
"""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench_sampler import bpf_facts
from harness import FLAMEAGENT, REPEATS, TOOLS, Command, Figure, Row, call, measure, words

HZ = 997
RBSPY = TOOLS / "rbspy" / "bin" / "rbspy"
PROFILERS: dict[str, Command] = {
    "alone": [],
    "ours": [FLAMEAGENT, "run", "-q", "-F", HZ, "-o", "ours.folded"],
    "rbspy": [
        *(RBSPY, "record", "--silent", "--nonblocking", "--rate", HZ, "--format", "collapsed"),
        *("--file", "rbspy.txt", "--raw-file", "rbspy.raw.gz", "--"),
    ],
}


def ruby_row(folder: Path, parts: list[str], repeats: int) -> Row:
    library = Path(call(["/usr/bin/ruby", "-e", "print RbConfig::CONFIG['rubylibdir']"]))
    rdoc = [
        "/usr/bin/ruby",
        "/usr/bin/rdoc",
        "-q",
        "--dry-run",
        "-O",
        *(library / p for p in parts),
    ]
    rounds = [
        {name: measure([*start, *rdoc], folder).cpu_seconds for name, start in PROFILERS.items()}
        for _ in range(repeats)
    ]
    ours, peer = (Figure([r[name] - r["alone"] for r in rounds], "s") for name in ("ours", "rbspy"))
    alone = Figure([r["alone"] for r in rounds], "s")
    what = f"CPU added to a Ruby program of {alone.median:.1f} s at {HZ} Hz"
    return Row(what, ours, {"rbspy": peer}, "a third", ours.median <= peer.median / 3)


def sampler_count(folder: Path, program: Command) -> int:
    """The BPF programs that the agent holds after a second of `program`."""
    with subprocess.Popen(words(program), stdout=subprocess.DEVNULL) as target:
        attach = [FLAMEAGENT, "attach", "-q", "-o", "out.folded", target.pid]
        with subprocess.Popen(words(attach), cwd=folder, stderr=subprocess.DEVNULL) as agent:
            time.sleep(1.5)
            count = sum("verified_insns" in facts for facts in bpf_facts(agent.pid))
            target.kill()
    return count


def run(folder: Path) -> Iterator[Row]:
    yield ruby_row(folder, ["net"], REPEATS)
    yield ruby_row(folder, ["net", "rdoc", "bundler", "irb"], 1)
    native = sampler_count(folder, ["yes"])
    ruby = sampler_count(folder, ["/usr/bin/ruby", "-e", "loop {}"])
    what = "BPF programs loaded where no Ruby, PHP or Perl runs"
    yield Row(what, str(native), {"with Ruby": str(ruby)}, "none of theirs", 0 < native < ruby)
