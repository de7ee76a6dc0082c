"""The web server: an hour of the store as a flame graph, and 50 clients beside a sampling daemon.

The hour is the last 60 one-minute intervals, with the roll-ups that the daemon would have made by
then. They are four real captures taken in turn, of node and Python side by side, each with as many
samples as a minute of two busy cores at 99 Hz. The time is from the request to the last byte; the
server caches nothing. The peer, `go tool pprof -top`, merges the same 60 files and draws no graph.

Then 50 clients each ask for a page, the timeline, a graph of the last five minutes, the history and
the metrics, three times over, while the daemon samples a busy process at 997 Hz. Lost samples are
the daemon's own count, and every sample that it took must be in the store when it stops.
"""

import re
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, FLAMEAGENT, Command, Figure, Row, call, repeat, wall_time, words
from service import wait_until

CAPTURES = 4
CLIENTS = 50
VISIT = ["timeline", "api/timeline", "api/query.svg?from=-5m", "api/profiles", "metrics"]

NODE_WORK = """while (process.cpuUsage().user + process.cpuUsage().system < 3e6) {
  const names = Array.from({ length: 999 }, () => ({ name: `item ${Math.random()}` }));
  zlib.gzipSync(JSON.stringify(JSON.parse(JSON.stringify(names)).map((each) => each.name).sort()));
}"""
PYTHON_WORK = """import argparse, ast, inspect, time
while time.process_time() < 3:
    compile(ast.unparse(ast.parse(inspect.getsource(argparse))), "x", "exec")
"""
BOTH = ["sh", "-c", 'node -e "$0" & python3 -c "$1"; wait', NODE_WORK, PYTHON_WORK]


@contextmanager
def running(command: Command, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with open(log, "wb") as out, subprocess.Popen(words(command), stderr=out) as process:
        try:
            yield process
        finally:
            process.terminate()


class Client:
    def __init__(self, store: Path, log: Path) -> None:
        wait_until(lambda: "serving" in log.read_text(), "the server")
        self.url = re.findall(r"serving (\S+)", log.read_text())[0]
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.headers = {"Authorization": f"Bearer {(store / 'web/token').read_text().strip()}"}

    def seconds_for(self, path: str) -> float:
        started = time.perf_counter()
        request = urllib.request.Request(self.url + path, headers=self.headers)
        with self.opener.open(request, timeout=80) as reply:
            reply.read()
        return time.perf_counter() - started

    def fails(self, path: str) -> bool:
        try:
            self.seconds_for(path)
        except OSError:
            return True
        return False


def fill_an_hour(folder: Path, store: Path) -> int:
    """Returns when it starts. It ends with the last whole minute."""
    files = [folder / f"{i}.pb.gz" for i in range(CAPTURES)]
    for file in files:
        call([FLAMEAGENT, "run", "-F", 1999, "-o", file, "--", *BOTH], folder)
    start = int(time.time()) // 60 * 60 - 3600
    call([BUILD / "store_fill", store, f"@{start}", 60, *files])
    return start


def draw_the_hour(folder: Path, store: Path, start: int) -> Row:
    log = folder / "serve.log"
    with running([FLAMEAGENT, "serve", "--dir", store, "--listen", 0], log):
        client = Client(store, log)
        ours = repeat(lambda: client.seconds_for(f"api/query.svg?from=@{start}"), "s", 7)

    peers: dict[str, Figure | str] = {}
    if shutil.which("go"):
        files = sorted(store.glob("????-??-??/??????.pb.gz"))
        pprof = ["go", "tool", "pprof", "-symbolize=none", "-top", *files]
        peers["go tool pprof"] = wall_time(pprof, folder)
    return Row("web: an hour of the store as SVG", ours, peers, "at most 0.3 s", ours.median <= 0.3)


def serve_a_crowd(folder: Path, store: Path) -> Row:
    log = folder / "daemon.log"
    daemon = [FLAMEAGENT, "daemon", "--dir", store, "--listen", 0, "--interval", 1, "-F", 997]
    with (
        running(["sha256sum", "/dev/zero"], folder / "busy.log") as busy,
        running([*daemon, "--pid", busy.pid], log),
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        client = Client(store, log)
        started = time.perf_counter()
        visits = pool.map(lambda _: sum(map(client.fails, 3 * VISIT)), range(CLIENTS))
        errors = sum(visits)
        seconds = time.perf_counter() - started

    last = re.search(r"([\d,]+) samples taken, ([\d,]+) stored.* ([\d,]+) lost", log.read_text())
    if not last:
        raise RuntimeError(f"the daemon did not stop cleanly: {log.read_text()[-500:]}")
    taken, stored, lost = (int(count.replace(",", "")) for count in last.groups())
    return Row(
        f"web: {CLIENTS} clients at once, {3 * len(VISIT) * CLIENTS} requests",
        f"{errors} errors in {seconds:.1f} s; {lost} of {taken:,} samples lost",
        {},
        "no error, no lost sample",
        errors == 0 and lost == 0 and 0 < taken == stored,
    )


def run(folder: Path) -> Iterator[Row]:
    store = folder / "store"
    yield draw_the_hour(folder, store, fill_an_hour(folder, store))
    yield serve_a_crowd(folder, store)
