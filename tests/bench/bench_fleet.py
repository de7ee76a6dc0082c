"""Many hosts: gathering, merging, and what pushing costs a network and a server.

Gather: 16 ssh sessions to one real sshd on loopback each run a real capture of one light
workload, so this machine does the work of all 16 hosts as well as gather's own.

Merge: `convert` of 1,000 pprof files of 2,000 stacks each, with a host label on every sample. The
hosts draw their stacks from 20,000 of one made-up program, 10 to 40 frames deep.

Push: one such host stands for an interval: 2,000 distinct stacks in 10 services, sent to the local
test server. The bytes are those of the request bodies.
"""

import contextlib
import gzip
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import FLAMEAGENT, ROOT, WORKLOADS, Command, Figure, Row, call, measure, words

SERVERS = ROOT / "tests" / "servers"
GATHERED_HOSTS = 16
CAPTURE_SECONDS = 5
MERGED_HOSTS = 1000
STACKS = 2000
SERVICES = 10
FLEET = 10_000
INTERVAL_SECONDS = 60


@contextlib.contextmanager
def running(command: Command, ready: Path | None = None) -> Iterator[None]:
    with subprocess.Popen(words(command), stdout=subprocess.DEVNULL) as child:
        try:
            while ready and not ready.exists():
                if child.poll() is not None:
                    raise RuntimeError(f"{command[1]} did not start")
                time.sleep(0.05)
            yield
        finally:
            child.terminate()


def gather(folder: Path) -> Row:
    name = f"nibble{os.getpid()}"
    config = folder / "hosts/config"
    hosts = [f"node{number}" for number in range(GATHERED_HOSTS)]
    command = [FLAMEAGENT, "gather", "--ssh-config", config, "--remote-binary", FLAMEAGENT]
    command += ["--name", name, "-d", str(CAPTURE_SECONDS), *hosts]
    call(["cc", "-O0", "-o", folder / name, WORKLOADS / "nibble.c"])
    sshd = [sys.executable, SERVERS / "ssh_hosts.py", config.parent]
    with running(sshd, config), running([folder / name]):
        extra = Figure([measure(command, folder).seconds - CAPTURE_SECONDS for _ in range(3)], "s")
    what = f"gather {GATHERED_HOSTS} hosts: time beyond the capture"
    return Row(what, extra, {}, "at most 5 s", extra.median <= 5)


def made_up_stacks(rng: random.Random, count: int) -> list[str]:
    """Each branches off an earlier one, as the stacks of a program do."""
    names = [f"module{n % 90}::Class{rng.randrange(999)}::method_{n}" for n in range(5000)]
    stacks = [rng.sample(names, 10)]
    while len(stacks) < count:
        callers = rng.choice(stacks)[: rng.randrange(9, 37)]
        stacks.append(callers + rng.sample(names, rng.randrange(1, 5)))
    return [";".join(stack) for stack in stacks]


def folded(rng: random.Random, stacks: list[str]) -> str:
    return "".join(f"{stack} {rng.randrange(1, 9)}\n" for stack in stacks)


def label_hosts(folder: Path, stacks: list[str]) -> list[Path]:
    """Fifty different profiles become a thousand, by a host name of the same length in each."""
    rng = random.Random(2)
    paths = []
    for model in range(50):
        source = folder / "model/perf_node0000_1/flame.viz"
        source.parent.mkdir(parents=True, exist_ok=True)
        leaf_first = (reversed(each.split(";")) for each in rng.sample(stacks, STACKS))
        source.write_text("\n".join("".join(f"\t1 {n}\n" for n in each) for each in leaf_first))
        call(["tar", "cf", "model.tar", "model"], folder)
        call([FLAMEAGENT, "convert", "model.tar", "-o", "model.pb.gz"], folder)
        plain = gzip.decompress((folder / "model.pb.gz").read_bytes())
        for host in range(model, MERGED_HOSTS, 50):
            paths.append(folder / f"node{host:04}.pb.gz")
            renamed = plain.replace(b"node0000", b"node%04d" % host)
            paths[-1].write_bytes(gzip.compress(renamed, 1))
    return paths


def merge(folder: Path, stacks: list[str]) -> Iterator[Row]:
    outputs = ["-o", "merged.pb.gz", "-o", "merged.folded", "-o", "merged.svg"]
    command = [FLAMEAGENT, "convert", *label_hosts(folder, stacks), *outputs]
    usages = [measure(command, folder) for _ in range(3)]
    lines = (folder / "merged.folded").read_text().splitlines()
    if sum(int(line.rpartition(" ")[2]) for line in lines) != MERGED_HOSTS * STACKS:
        raise RuntimeError("the merged profile lost samples")
    seconds = Figure([each.seconds for each in usages], "s")
    peak = Figure([each.peak_mb for each in usages], "MB")
    what = f"merge {MERGED_HOSTS:,} hosts of {STACKS:,} stacks"
    yield Row(f"{what}: time", seconds, {}, "at most 5 s", seconds.median <= 5)
    yield Row(f"{what}: memory", peak, {}, "at most 500 MB", peak.median <= 500)


def push(folder: Path, stacks: list[str], protocol: str) -> Iterator[Row]:
    rng = random.Random(3)
    files = [folder / f"service{number}.folded" for number in range(SERVICES)]
    for path in files:
        path.write_text(folded(rng, rng.sample(stacks, STACKS // SERVICES)))
    server = folder / protocol
    with running(["/usr/bin/python3", "-B", SERVERS / "push_server.py", server], server / "port"):
        url = f"http://127.0.0.1:{(server / 'port').read_text()}"
        call([FLAMEAGENT, "push", "--push", url, "--push-format", protocol, "-F", 99, *files])
    requests = [json.loads(line) for line in (server / "requests.jsonl").read_text().splitlines()]
    for key, how in (("bytes", "sent"), ("plain", "unpacked")):
        size = sum(each[key] for each in requests)
        rate = size * FLEET / INTERVAL_SECONDS / 1e6
        fleet = f"{rate:.0f} MB/s, {rate * 86400 / 1e6:.1f} TB a day"
        what = f"push to {protocol}: one interval of {STACKS:,} stacks, {how}"
        yield Row(what, f"{size / 1e3:,.0f} kB; for {FLEET:,} hosts {fleet}", {}, "none", True)


def run(folder: Path) -> Iterator[Row]:
    stacks = made_up_stacks(random.Random(1), 10 * STACKS)
    yield from merge(folder, stacks)
    for protocol in ("pyroscope", "parca"):
        yield from push(folder, stacks, protocol)
    yield gather(folder)
