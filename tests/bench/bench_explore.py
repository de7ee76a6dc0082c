"""The terminal explorer: the time to answer a key, and what the live view costs beside `attach`.

The explorer runs on a pseudo-terminal of 200 by 50 cells, in 256 colours. A key is timed from its
write until the last byte of the finished screen. The profiles are those of bench_render.py. A round
presses the keys of one row of ROUNDS, and its figure is the slowest of them. Each filter shapes the
whole profile anew.

For the live view, `explore` and `attach` sample one real program at the same time, both with their
defaults, so `attach` also writes its three files. The figure is the ratio of their processes' CPU
time. It leaves out the time in BPF, which would be added to both.
"""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench_render import FRAMES, write_stacks
from harness import FLAMEAGENT, REPEATS, WORKLOADS, Command, Figure, Row, call, measure, words

KEY_LIMIT_MS = 50
LIVE_SECONDS = 30
SILENCE_SECONDS = 0.05

# Of a word with several keys, only the last is timed.
ROUNDS = {
    "moves, zooms, searches or switches views": (
        "j j j l \r G - g /work_12\r n n 2 j s G g j \r e k 4 1 ? ? = = t t"
    ),
    "filters": "j j j x u f u d u o u r u 2 j x u f u d u r u 3 x u",
    "merges from the leaf": "v j u",
}

PYTHON_JOB = """
import argparse, ast, inspect
source = inspect.getsource(argparse)
while True:
    ast.unparse(ast.parse(source))
"""


class Explorer:
    def __init__(self, arguments: Command, folder: Path) -> None:
        self.terminal, own_end = pty.openpty()
        fcntl.ioctl(own_end, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self.process = subprocess.Popen(
            words([FLAMEAGENT, "explore", *arguments]),
            cwd=folder,
            stdin=own_end,
            stdout=own_end,
            stderr=subprocess.DEVNULL,
            env={"TERM": "xterm-256color", "LANG": "C.UTF-8"},
        )
        os.close(own_end)
        self.shown = b""
        self.await_text(b"quit")

    def await_screen(self) -> float:
        """When its last byte came."""
        last, timeout = None, 30.0
        while select.select([self.terminal], [], [], timeout)[0]:
            self.shown += os.read(self.terminal, 1 << 16)
            last, timeout = time.perf_counter(), SILENCE_SECONDS
        if last is None:
            raise RuntimeError("the explorer did not answer")
        return last

    def await_text(self, text: bytes) -> None:
        while text not in self.shown:
            self.await_screen()

    def press(self, keys: str) -> float:
        """In milliseconds."""
        if keys[:-1]:
            self.press_at_once(keys[:-1])
        return self.press_at_once(keys[-1])

    def press_at_once(self, keys: str) -> float:
        started = time.perf_counter()
        os.write(self.terminal, keys.encode())
        return (self.await_screen() - started) * 1000

    def quit(self) -> float:
        """Its CPU seconds."""
        os.write(self.terminal, b"q")
        with contextlib.suppress(OSError):
            while os.read(self.terminal, 1 << 16):
                pass
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        os.close(self.terminal)
        if status:
            raise RuntimeError(f"explore: exit {self.process.returncode}")
        return usage.ru_utime + usage.ru_stime


def time_keys(folder: Path, functions: int) -> Iterator[Row]:
    write_stacks(folder / "stacks.folded", functions)
    for what, keys in ROUNDS.items():
        slowest = Figure([], "ms")
        for _ in range(REPEATS):
            explorer = Explorer(["stacks.folded"], folder)
            slowest.values.append(max(explorer.press(key) for key in keys.split(" ")))
            explorer.quit()
        yield Row(
            f"the slowest key that {what}, on {FRAMES:,} frames of {functions:,} functions",
            slowest,
            {},
            f"at most {KEY_LIMIT_MS} ms",
            slowest.median <= KEY_LIMIT_MS,
        )


def compare_live(folder: Path, name: str, job: Command) -> Row:
    ours, plain = Figure([], "s"), Figure([], "s")
    with subprocess.Popen(words(job), cwd=folder, stdout=subprocess.DEVNULL) as target:
        try:
            time.sleep(5)
            for _ in range(REPEATS):
                arguments = ["-p", target.pid, "-d", LIVE_SECONDS]
                with ThreadPoolExecutor() as pool:
                    attach = pool.submit(measure, [FLAMEAGENT, "attach", *arguments], folder)
                    explorer = Explorer(arguments, folder)
                    explorer.await_text(b"All so far")
                    ours.values.append(explorer.quit())
                    plain.values.append(attach.result().cpu_seconds)
        finally:
            target.kill()
    ratio = Figure([a / b for a, b in zip(ours.values, plain.values, strict=True)], "times")
    return Row(
        f"CPU of the live view of {name}, for {LIVE_SECONDS} s",
        f"{ours}, or {ratio}",
        {"attach": plain},
        "at most 1.25 times",
        ratio.median <= 1.25,
    )


def run(folder: Path) -> Iterator[Row]:
    yield from time_keys(folder, 5_000)
    yield from time_keys(folder, FRAMES)
    yield compare_live(folder, "a Python program", ["/usr/bin/python3", "-c", PYTHON_JOB])

    sources = sorted((WORKLOADS / "hotspot").glob("*.java"))
    call(["javac", "-d", ".", WORKLOADS / "hotspot" / "Compile.java"], folder)
    yield compare_live(folder, "javac", ["java", "-cp", ".", "Compile", "-d", "out", *sources])
