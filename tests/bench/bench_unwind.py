"""Unwinding: what node's table costs, and how true stacks are on ten programs from Debian.

The table is built by tests/bench/table_cost.c, from opening the file to the last row.

Each program is profiled three times at 499 Hz: by flameagent, by `perf record -g` and by
`perf record --call-graph dwarf` with the largest copy of the stack that it allows, 64 KiB. perf's
stacks are read by `perf script`.
One judge scores all three, by names alone, so that none marks its own work:

- A stack is complete if it has no user frames, or one of its three outermost user frames is where
  threads start (ROOTS). That forgives frame pointers for ending inside libc's start-up code. perf
  writes no mark on a cut stack, and ours counts as cut whenever it has one. Where a tool names no
  frame at all, its stacks cannot be judged.
- A frame is named if it is more than a module's name in brackets. Only user frames that are not
  inlined count, over all samples. Debian strips its programs, so this mostly measures exported
  symbols, and the fewer frames a tool finds, the fewer it has to name.

perf gets the same flags for node and the JVM that flameagent adds by itself.
"""

import re
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import (
    BUILD,
    FLAMEAGENT,
    LARGEST_STACK_COPY,
    PERF_RECORD,
    PERF_SCRIPT,
    REGEX_SOURCE,
    Command,
    Figure,
    Row,
    call,
    dwarf_options,
    repeat,
    words,
)

Stack = tuple[list[str], int]

FREQUENCY = 499
ROOTS = re.compile(
    r"_start|_dl_start_user|__libc_start_.*main.*|main|start_thread|_*(GI_+)?clone3?"
    r"|runtime\.(goexit|mstart|mcall|morestack|rt0_go)(\.abi0)?"
)

PYTHON = "import json,re\nfor i in range(250): re.findall(r'\\d+', json.dumps(list(range(9999))))"
PERL = 'for (1..25) { my %h = map { ("k$_" => $_) } 1..20000; my @k = sort keys %h }'
RUBY = "30.times { (1..20000).map(&:to_s).sort_by { |s| s.reverse }.join.scan(/1./) }"
PHP = "for ($i = 0; $i < 60; $i++) { $a = array_map('md5', range(1, 20000)); sort($a); }"
NODE = """const fib = (n) => n < 2 ? n : fib(n - 1) + fib(n - 2);
for (let i = 0; i < 150; i++) JSON.parse(JSON.stringify([...Array(9999).keys(), fib(27)]));"""
JAVA = """public class Busy { public static void main(String[] arguments) {
  var map = new java.util.TreeMap<String, Integer>();
  for (int i = 0; i < 2000000; i++) map.merge("k" + i % 5000, 1, Integer::sum); } }"""
JVM_FLAGS = "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
NODE_FLAGS = "--perf-basic-prof --interpreted-frames-native-stack"

# The server picks no port of its own, so the script is given a free one.
REDIS = """redis-server --bind 127.0.0.1 --port $1 --save '' >/dev/null &
for try in $(seq 100); do redis-cli -p $1 ping >/dev/null 2>&1 && break; sleep 0.05; done
redis-benchmark -p $1 -q -n 60000 -P 8 -r 9999 -t set,get,zadd,lpush >/dev/null
kill $!; wait"""


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def programs(for_perf: bool) -> dict[str, Command]:
    go_sources = call(["go", "env", "GOROOT"]).strip() + "/src/net/"
    return {
        "python3 (C, Python)": ["/usr/bin/python3", "-c", PYTHON],
        "perl (C)": ["perl", "-e", PERL],
        "ruby (C)": ["ruby", "-e", RUBY],
        "php (C)": ["php", "-r", PHP],
        "node (C++, JavaScript)": ["node", *NODE_FLAGS.split() * for_perf, "-e", NODE],
        "java (C++, Java)": ["java", *JVM_FLAGS.split() * for_perf, "Busy"],
        "g++ (C++)": ["g++", "-O0", "-S", "regex.cc"],
        "gofmt (Go)": ["gofmt", "-l", go_sources],
        "ripgrep (Rust)": ["/usr/bin/rg", "-j1", "-ic", r"\w+_\w{9}\(", "/usr/include"],
        "redis under load (C)": ["sh", "-c", REDIS, "sh", free_port()],
    }


def our_stacks(command: Command, folder: Path) -> Iterator[Stack]:
    call([FLAMEAGENT, "run", "-F", FREQUENCY, "-o", "ours.folded", "--", *command], folder)
    for line in (folder / "ours.folded").read_text(errors="replace").splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = stack.split(";")[1:]
        yield [name for name in frames if not name.endswith(("_[k]", "_[i]"))], int(count)


def perf_stacks(options: list[str], command: Command, folder: Path) -> Iterator[Stack]:
    call([*PERF_RECORD, "-F", FREQUENCY, *options, "-o", "perf.data", "--", *command], folder)
    script = [*PERF_SCRIPT, "-i", "perf.data", "-F", "ip,sym"]
    text = subprocess.run(words(script), cwd=folder, capture_output=True, check=True).stdout
    for sample in text.decode(errors="replace").strip().split("\n\n"):
        frames = [line.split(None, 1) for line in sample.splitlines() if line.strip()]
        yield [name for address, name in reversed(frames) if int(address, 16) < 1 << 63], 1


def is_complete(frames: list[str]) -> bool:
    return not frames or (frames[0] != "[truncated]" and any(map(ROOTS.fullmatch, frames[:3])))


def score(stacks: Iterator[Stack]) -> tuple[float, str]:
    samples = complete = found = named = 0
    for frames, count in stacks:
        samples += count
        complete += count * is_complete(frames)
        found += count * sum(name != "[truncated]" for name in frames)
        named += count * sum(not name.startswith("[") for name in frames)
    percent = 100 * complete / samples
    verdict = f"{percent:.1f}% complete" if named else "cannot be judged"
    return percent, (
        f"{verdict}, {100 * named / max(found, 1):.0f}% named"
        f" of {found / samples:.1f} frames a stack"
    )


def table_rows() -> Iterator[Row]:
    def build() -> list[float]:
        return [float(word) for word in call([BUILD / "table_cost", node]).split()]

    program = call(["node", "-p", "process.execPath"]).strip()
    # Debian's node is a stub before libnode.
    node = [*re.findall(r"/\S*libnode\S*", call(["ldd", program])), program][0]
    seconds = repeat(lambda: build()[0], "s")
    _, rows, rules, size = build()
    yield Row(
        "node's unwind table: time to build", seconds, {}, "at most 0.2 s", seconds.median <= 0.2
    )
    yield Row(
        f"node's unwind table: size a row, of {rows:,.0f} rows that share {rules:.0f} rules",
        Figure([size / rows], "bytes"),
        {},
        "8 bytes a row, plus rules",
        round(size / rows, 1) <= 8,
    )


def run(folder: Path) -> Iterator[Row]:
    yield from table_rows()

    (folder / "regex.cc").write_text(REGEX_SOURCE)
    (folder / "Busy.java").write_text(JAVA)
    call(["javac", "Busy.java"], folder)
    for_perf = programs(for_perf=True)
    for name, command in programs(for_perf=False).items():
        percent, ours = score(our_stacks(command, folder))
        peers = {
            f"perf record {' '.join(options[:2])}": score(
                perf_stacks(options, for_perf[name], folder)
            )[1]
            for options in (["-g"], dwarf_options(LARGEST_STACK_COPY))
        }
        yield Row(f"stacks of {name}", ours, peers, "at least 99.5% complete", percent >= 99.5)
