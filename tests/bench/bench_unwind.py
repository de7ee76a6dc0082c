"""Unwinding: what node's table costs, and how true stacks are on programs that already run.

The table is built by tests/bench/table_cost.c, from opening the file to the last row.

Each program starts with no flag or variable of ours, and a service gets load from a client that is
not profiled. Once it has used 1 s of CPU time, three tools attach to it together, at 499 Hz, until
it has used 2.5 s more: flameagent, `perf record -g`, and `perf record --call-graph dwarf` with the
largest copy of the stack that it allows, 64 KiB. perf's stacks are read by `perf script`.
One judge scores all three, by names alone, so that none marks its own work:

- A stack is complete if it has no user frames, or one of its three outermost user frames is where
  threads start (ROOTS). That forgives frame pointers for ending inside libc's start-up code. perf
  writes no mark on a cut stack, and ours counts as cut whenever it has one. Where a tool names
  under 1% of its frames, its stacks cannot be judged.
- A frame is named if it is more than a module's name in brackets. Only user frames that are not
  inlined count, over all samples. Debian strips its programs, so this mostly measures exported
  symbols, and the fewer frames a tool finds, the fewer it has to name.

perf cannot name the code of an untouched node or JVM. To show its best, it gets a second copy of
those, started with the flags that help it, and `jcmd` has the JVM write its map.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import (
    BUILD,
    FLAMEAGENT,
    LARGEST_STACK_COPY,
    PERF_RECORD,
    PERF_SCRIPT,
    REGEX_SOURCE,
    WORKLOADS,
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
WARM_UP_SECONDS, SAMPLED_SECONDS = 1, 2.5
PERF_MODES = {"-g": ["-g"], "--call-graph dwarf": dwarf_options(LARGEST_STACK_COPY)}
ROOTS = re.compile(
    r"_start|_dl_start_user|__libc_start_.*main.*|main|start_thread|_*(GI_+)?clone3?"
    r"|runtime\.(goexit|mstart|mcall|morestack|rt0_go)(\.abi0)?"
)

PYTHON = "import json,re\nwhile True: re.findall(r'\\d+', json.dumps(list(range(9999))))"
PERL = 'while (1) { my %h = map { ("k$_" => $_) } 1..20000; my @k = sort keys %h }'
RUBY = "loop { (1..20000).map(&:to_s).sort_by { |s| s.reverse }.join.scan(/1./) }"
PHP = "for (;;) { $a = array_map('md5', range(1, 20000)); sort($a); }"
NODE = """const fib = (n) => n < 2 ? n : fib(n - 1) + fib(n - 2);
for (;;) JSON.parse(JSON.stringify([...Array(9999).keys(), fib(27)]));"""
JAVA = """public class Busy { public static void main(String[] arguments) {
  var map = new java.util.TreeMap<String, Integer>();
  for (long i = 0; ; i++) map.merge("k" + i % 5000, 1, Integer::sum); } }"""
WIDE_REGEX = "bool f(const wchar_t *s) { return std::regex_match(s, std::wregex(s)); }\n"
JAVA_SERVICE = """import java.net.*; import java.nio.file.*; import java.util.stream.*;
public class Service { public static void main(String[] arguments) throws Exception {
  System.setProperty("sun.net.httpserver.nodelay", "true");
  var server = com.sun.net.httpserver.HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 64);
  server.setExecutor(java.util.concurrent.Executors.newFixedThreadPool(4));
  server.createContext("/", exchange -> {
    var query = exchange.getRequestURI().getQuery();
    var body = IntStream.range(0, 100).mapToObj(id -> String.format("%d: %s", id, query))
        .collect(Collectors.joining(",")).getBytes();
    exchange.sendResponseHeaders(200, body.length);
    try (var out = exchange.getResponseBody()) { out.write(body); } });
  server.start();
  Files.writeString(Path.of("ready"), "" + server.getAddress().getPort()); } }"""
PHP_PAGE = """<?php
function row($id) { return ['id' => $id, 'name' => htmlspecialchars(md5("row $id"))]; }
$rows = array_map('row', range(1, 2000));
usort($rows, fn($a, $b) => strcmp($a['name'], $b['name']));
echo strlen(json_encode($rows));"""
FPM_CONF = """[global]
error_log = /dev/null
[www]
listen = 127.0.0.1:{port}
user = root
pm = static
pm.max_children = 2
"""
PERF_FLAGS = {
    "java": ["-XX:+PreserveFramePointer"],
    "node": ["--perf-basic-prof", "--interpreted-frames-native-stack"],
}


@dataclass
class Program:
    """A command that outlasts the measurement. A service has a port, or gives it in ./ready."""

    command: Command
    load: Command | None = None
    port: int | None = None


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def prepare_programs(folder: Path) -> dict[str, Program]:
    redis_port, fpm_port = free_port(), free_port()
    (folder / "regex.cc").write_text(REGEX_SOURCE + WIDE_REGEX)
    (folder / "Busy.java").write_text(JAVA)
    (folder / "Service.java").write_text(JAVA_SERVICE)
    (folder / "page.php").write_text(PHP_PAGE)
    (folder / "fpm.conf").write_text(FPM_CONF.format(port=fpm_port))
    call(["javac", "Busy.java", "Service.java"], folder)

    go_sources = call(["go", "env", "GOROOT"]).strip() + "/src/net/"
    headers = ["/usr/include"] * 99
    script = WORKLOADS / "v8" / "programs.js"
    http_load = ["node", script, "load", 10**9]
    redis_load = f"redis-benchmark -p {redis_port} -l -n 20000 -P 8 -r 9999 -t set,get,zadd,lpush"
    fastcgi = [sys.executable, WORKLOADS / "scripts" / "fastcgi.py", fpm_port, 20000]
    return {
        "python3 (C, Python)": Program(["/usr/bin/python3", "-c", PYTHON]),
        "perl (C, Perl)": Program(["perl", "-e", PERL]),
        "ruby (C, Ruby)": Program(["ruby", "-e", RUBY]),
        "php (C, PHP)": Program(["php", "-r", PHP]),
        "node (C++, JavaScript)": Program(["node", "-e", NODE]),
        "java (C++, Java)": Program(["java", "Busy"]),
        "g++ (C++)": Program(["g++", "-O2", "-S", "regex.cc"]),
        "gofmt (Go)": Program(["gofmt", "-l", *[go_sources] * 99]),
        "ripgrep (Rust)": Program(["/usr/bin/rg", "-j1", "-ic", r"\w+_\w{9}\(", *headers]),
        "redis under load (C)": Program(
            ["redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", ""],
            redis_load.split(),
            redis_port,
        ),
        "a Java HTTP service": Program(["java", "Service"], http_load),
        "a node HTTP service": Program(["node", script, "serve"], http_load),
        "php-fpm with two workers": Program(
            ["/usr/sbin/php-fpm8.2", "-F", "-R", "-y", "fpm.conf"],
            [*fastcgi, folder / "page.php"],
            fpm_port,
        ),
    }


@contextmanager
def started(command: Command, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command in a process group of its own, which is killed afterwards."""
    with subprocess.Popen(
        words(command), cwd=folder, stdout=subprocess.DEVNULL, start_new_session=True
    ) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def await_true(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"gave up waiting for {what}")
        time.sleep(0.25)


def is_listening(program: Program, folder: Path) -> bool:
    with suppress(OSError, ValueError):
        port = program.port or int((folder / "ready").read_text())
        socket.create_connection(("127.0.0.1", port)).close()
        return True
    return False


def family(pid: int) -> list[int]:
    return [int(word) for word in call(["pgrep", "-g", pid]).split()]


def await_cpu(pid: int, seconds: float) -> None:
    def used() -> float:
        stats = (Path(f"/proc/{member}/stat").read_text() for member in family(pid))
        ticks = (int(field) for stat in stats for field in stat.rsplit(")")[-1].split()[11:13])
        return sum(ticks) / os.sysconf("SC_CLK_TCK")

    goal = used() + seconds
    await_true(f"process {pid} to use the CPU", lambda: used() >= goal)


@contextmanager
def running(program: Program, flags: list[str], folder: Path) -> Iterator[int]:
    """The program's pid, once it is warm."""
    name, *arguments = program.command
    (folder / "ready").unlink(missing_ok=True)
    with ExitStack() as stack:
        pid = stack.enter_context(started([name, *flags, *arguments], folder)).pid
        if program.load:
            await_true(f"{name} to listen", lambda: is_listening(program, folder))
            stack.enter_context(started(program.load, folder))
        await_cpu(pid, WARM_UP_SECONDS)
        yield pid


def record(pid: int, profilers: list[Command], folder: Path) -> None:
    pids = ",".join(words(family(pid)))
    with ExitStack() as stack:
        children = [
            stack.enter_context(started([*profiler, "-F", FREQUENCY, "-p", pids], folder))
            for profiler in profilers
        ]
        await_cpu(pid, SAMPLED_SECONDS)
        for child in children:
            child.send_signal(signal.SIGINT)
        for child in children:
            if child.wait() not in (0, -signal.SIGINT):
                raise RuntimeError(f"{child.args!r}: exit {child.returncode}")


def our_stacks(folder: Path) -> Iterator[Stack]:
    for line in (folder / "ours.folded").read_text(errors="replace").splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = stack.split(";")[1:]
        yield [name for name in frames if not name.endswith(("_[k]", "_[i]"))], int(count)


def perf_stacks(data: Path) -> Iterator[Stack]:
    script = [*PERF_SCRIPT, "-i", data, "-F", "ip,sym"]
    text = subprocess.run(words(script), capture_output=True, check=True).stdout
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
    verdict = f"{percent:.1f}% complete" if 100 * named >= found else "cannot be judged"
    return percent, (
        f"{verdict}, {100 * named / max(found, 1):.0f}% named"
        f" of {found / samples:.1f} frames a stack, in {samples:,} samples"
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


def stacks_row(name: str, program: Program, folder: Path) -> Row:
    ours = [FLAMEAGENT, "attach", "-q", "-o", "ours.folded"]
    files = {mode: folder / f"perf{i}.data" for i, mode in enumerate(PERF_MODES)}
    perfs: list[Command] = [[*PERF_RECORD, *PERF_MODES[m], "-o", files[m]] for m in PERF_MODES]
    flags = PERF_FLAGS.get(str(program.command[0]), [])
    if flags:
        with running(program, [], folder) as pid:
            record(pid, [ours], folder)
    with running(program, flags, folder) as pid:
        record(pid, perfs if flags else [ours, *perfs], folder)
        if program.command[0] == "java":
            call(["jcmd", pid, "Compiler.perfmap"])
    peers = {f"perf record {mode}": score(perf_stacks(file))[1] for mode, file in files.items()}
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    percent, verdict = score(our_stacks(folder))
    return Row(f"stacks of {name}", verdict, peers, "at least 99.5% complete", percent >= 99.5)


def run(folder: Path) -> Iterator[Row]:
    yield from table_rows()
    for name, program in prepare_programs(folder).items():
        yield stacks_row(name, program, folder)
