"""A stand-in for Pyroscope and Parca on loopback, which enforces their default limits.

It decodes with Google's protobuf library, and keeps everything in FOLDER, so it can be restarted:

    port             where it listens; a restart uses the same
    requests.jsonl   one line a request: status, time, size, and the labels of a stored profile
    received.folded  HOST;SERVICE;STACK SAMPLES for all that was stored
    violations       why a request was refused, or would have been cut

Like Pyroscope, it stores only the first of the profiles that share labels and a millisecond.
"""

import argparse
import base64
import gzip
import http.server
import importlib
import itertools
import json
import re
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

PYROSCOPE = "/push.v1.PusherService/Push"
PARCA = "/api/profiles/writeraw"
BURST_BYTES = 2 << 20
BYTES_PER_SECOND = 4 << 20


class RefusalError(Exception):
    def __init__(self, status, reason):
        super().__init__(reason)
        self.status = status


def require(condition, reason, status=400):
    if not condition:
        raise RefusalError(status, reason)


def load_messages(folder):
    here = Path(__file__).parent
    subprocess.run(["protoc", f"-I{here}", f"--python_out={folder}", "push.proto"], check=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("push_pb2")


def check_labels(pairs):
    labels = dict(pairs)
    require(len(labels) == len(pairs) <= 30, "duplicate or too many labels")
    require(labels.get("__name__") == "process_cpu", "__name__ must be process_cpu")
    require(labels.get("service_name"), "service_name is missing")
    for name, value in pairs:
        require(re.fullmatch(r"[A-Za-z_]\w{0,1023}", name, re.ASCII), f"bad label name {name}")
        require(0 < len(value.encode()) <= 2048, f"bad value of {name}")
    return labels


def check_profile(profile):
    strings = profile.string_table
    types = [(strings[each.type], strings[each.unit]) for each in profile.sample_type]
    period_type = (strings[profile.period_type.type], strings[profile.period_type.unit])
    require(strings[0] == "", "string 0 is not empty")
    require(("cpu", "nanoseconds") in types, "no sample type cpu/nanoseconds")
    require(period_type == ("cpu", "nanoseconds"), "the period type is not cpu/nanoseconds")
    require(profile.time_nanos > 0, "no start time")
    for table in (profile.mapping, profile.location, profile.function):
        require([each.id for each in table] == list(range(1, len(table) + 1)), "bad ids")
    for sample in profile.sample:
        require(len(sample.value) == len(types), "values do not match the sample types")
        require(not sample.label, "a sample label would become a series")
        require(sample.location_id and min(sample.location_id) > 0, "a sample has no location")


def check_pyroscope_limits(profile, size):
    age = time.time() - profile.time_nanos / 1e9
    require(-600 < age < 3600, "outside the ingestion window")
    require(len(profile.sample) <= 16000, "too many samples")
    require(size <= BURST_BYTES, "larger than the burst", 429)
    require(all(len(each.location_id) <= 1000 for each in profile.sample), "a stack would be cut")


def fold(profile, labels):
    names = [profile.string_table[function.name] for function in profile.function]
    places = [
        ";".join(names[line.function_id - 1] for line in reversed(location.line))
        for location in profile.location
    ]
    root = f"{labels['host']};{labels['service_name']}"
    return "".join(
        f"{root};{';'.join(places[each - 1] for each in reversed(sample.location_id))}"
        f" {sample.value[0]}\n"
        for sample in profile.sample
    )


class Server(http.server.ThreadingHTTPServer):
    def __init__(self, options):
        self.options = options
        self.folder = options.folder
        self.folder.mkdir(exist_ok=True)
        self.messages = load_messages(self.folder)
        self.lock = threading.Lock()
        faults = options.faults.split(",")
        self.faults = itertools.cycle(faults) if options.cycle else iter(faults)
        self.allowance, self.refilled = BURST_BYTES, time.monotonic()
        for name in ("requests.jsonl", "received.folded", "violations"):
            (self.folder / name).touch()
        earlier = map(json.loads, (self.folder / "requests.jsonl").read_text().splitlines())
        self.stored = {key_of(each) for each in earlier if "labels" in each}

        port = self.folder / "port"
        super().__init__(("127.0.0.1", int(port.read_text()) if port.exists() else 0), Handler)
        if options.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(options.certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        (self.folder / "draft").write_text(str(self.server_port))
        (self.folder / "draft").rename(port)

    def append(self, name, text):
        with open(self.folder / name, "a", encoding="utf-8") as file:
            file.write(text)

    def within_rate(self, size):
        now = time.monotonic()
        self.allowance = min(BURST_BYTES, self.allowance + (now - self.refilled) * BYTES_PER_SECOND)
        self.refilled = now
        if size > self.allowance:
            return False
        self.allowance -= size
        return True


def key_of(entry):
    return json.dumps([entry["labels"], entry["start_ms"]], sort_keys=True)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def unwrap(self, body):
        content_type = self.headers["Content-Type"]
        if self.path == PYROSCOPE:
            require(content_type == "application/proto", "wrong content type", 415)
            (series,) = self.server.messages.PushRequest.FromString(body).series
            (sample,) = series.samples
            return [(each.name, each.value) for each in series.labels], sample.raw_profile
        require(self.path == PARCA, "no such route", 404)
        require(content_type == "application/json", "wrong content type", 415)
        require(len(body) <= 64 << 20, "too large", 413)
        (series,) = json.loads(body)["series"]
        (sample,) = series["samples"]
        pairs = [(each["name"], each["value"]) for each in series["labels"]["labels"]]
        return pairs, base64.b64decode(sample["rawProfile"], validate=True)

    def ingest(self, body, entry):
        for header in self.server.options.header:
            name, value = header.split(": ")
            # Repeats what it got, as a careless server might.
            require(self.headers[name] == value, f"bad {name}: {self.headers[name]}", 401)
        pairs, packed = self.unwrap(body)
        labels = check_labels(pairs)
        plain = gzip.decompress(packed)
        profile = self.server.messages.Profile.FromString(plain)
        check_profile(profile)
        if self.path == PYROSCOPE:
            check_pyroscope_limits(profile, len(plain))
            if not self.server.within_rate(len(plain)):
                return 429
        entry |= {"labels": labels, "start_ms": profile.time_nanos // 10**6, "plain": len(plain)}
        entry["period"] = profile.period
        entry["duration"] = profile.duration_nanos
        entry["repeated"] = key_of(entry) in self.server.stored
        if not entry["repeated"]:
            series = {json.dumps(json.loads(key)[0]) for key in self.server.stored}
            series.add(json.dumps(labels, sort_keys=True))
            has_room = len(series) <= self.server.options.max_series
            require(has_room, "Maximum active series limit exceeded", 429)
            self.server.stored.add(key_of(entry))
            self.server.append("received.folded", fold(profile, labels))
        return 200

    def judge(self, body, fault, entry):
        if fault.isdigit():
            return int(fault), "as the test asked"
        if fault == "page":
            return 200, "<!doctype html>"
        if fault in ("reset", "hang"):
            return 0, ""
        try:
            return self.ingest(body, entry), ""
        except Exception as error:
            self.server.append("violations", f"{error!r}\n")
            return getattr(error, "status", 400), str(error)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with self.server.lock:
            fault = next(self.server.faults, "ok")
            entry = {"time": time.monotonic(), "bytes": len(body), "fault": fault}
            entry["status"], reason = self.judge(body, fault, entry)
            self.server.append("requests.jsonl", json.dumps(entry) + "\n")
        if fault == "hang":
            self.rfile.read()
        if fault in ("reset", "hang", "lose-reply"):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            self.close_connection = True
            return
        self.send_response(entry["status"])
        if fault == "page":
            self.send_header("Content-Type", "text/html; charset=utf-8")
        if fault == "429":
            self.send_header("Retry-After", "2")
        self.send_header("Content-Length", str(len(reason.encode())))
        self.end_headers()
        self.wfile.write(reason.encode())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--faults", default="ok", help="ok,STATUS,reset,lose-reply,hang,page")
    parser.add_argument("--cycle", action="store_true", help="repeat the faults")
    parser.add_argument("--header", action="append", default=[], help="'NAME: VALUE' to require")
    parser.add_argument("--max-series", type=int, default=5000)
    parser.add_argument("--certificate", help="a PEM file with the key, for TLS")
    server = Server(parser.parse_args())
    print("ready", flush=True)
    server.serve_forever()


main()
