"""usage: address_recording.py BINARY OUTPUT < ADDRESSES

Writes a perf.data with one sample at each ELF address (hex, one a line) of a binary. The sample
of line N has the thread id N, so `--group-by tid` tells which frames belong to which address.
"""

import os
import struct
import sys

LOAD_ADDRESS = 0x7F0000000000
PID = 1 << 22  # above any real one, so no perf map is mistaken for its own
MMAP, SAMPLE, HEADER_ATTR = 1, 9, 64
USER = 2
IP_TID_AND_CALLCHAIN = 0b100011
CONTEXT_USER = 2**64 - 512


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, USER, 8 + len(body)) + body


def executable_segments(path):
    with open(path, "rb") as file:
        table_offset, size, count = struct.unpack("<32xQ14xHH6x", file.read(64))
        file.seek(table_offset)
        for _ in range(count):
            kind, flags, offset, address, length = struct.unpack("<IIQQ8xQ16x", file.read(size))
            if kind == 1 and flags & 1:
                yield offset, address, length


def main(binary, output):
    cpu_clock = struct.pack("<IIQQQ", 1, 64, 0, 1_000_000, IP_TID_AND_CALLCHAIN).ljust(64, b"\0")
    parts = [b"PERFILE2", struct.pack("<Q", 16), record(HEADER_ATTR, cpu_clock + bytes(8))]
    path = os.fsencode(os.path.abspath(binary)) + b"\0"
    for offset, address, length in executable_segments(binary):
        mapping = struct.pack("<IIQQQ", PID, PID, LOAD_ADDRESS + address, length, offset)
        parts.append(record(MMAP, mapping + path))
    for tid, line in enumerate(sys.stdin, 1):
        ip = LOAD_ADDRESS + int(line, 16)
        parts.append(record(SAMPLE, struct.pack("<QIIQQQ", ip, PID, tid, 2, CONTEXT_USER, ip)))
    with open(output, "wb") as file:
        file.write(b"".join(parts))


main(*sys.argv[1:])
