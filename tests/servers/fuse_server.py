"""usage: fuse_server.py MOUNTPOINT FILE

Mounts a folder that holds FILE as `program`, with nothing cached. Stopped, it is a dead NFS mount.
The structs are those of <linux/fuse.h>, at protocol 7.31.
"""

import contextlib
import ctypes
import errno
import os
import stat
import struct
import sys
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 18, 25, 26
INTERRUPT, BATCH_FORGET = 36, 42
ROOT, PROGRAM = 1, 2
REQUEST = struct.Struct("=IIQQ16x")
content = Path(sys.argv[2]).read_bytes()


def attributes(node):
    mode = (stat.S_IFDIR if node == ROOT else stat.S_IFREG) | 0o755
    return struct.pack("=QQ44xII20x", node, len(content), mode, 1)


def answer(operation, node, body):
    """Bytes, or an errno value."""
    if operation == INIT:
        return struct.pack("=III8xI40x", 7, 31, 1 << 17, 1 << 16)
    if operation == LOOKUP:
        found = struct.pack("=Q32x", PROGRAM) + attributes(PROGRAM)
        return found if body.startswith(b"program\0") else errno.ENOENT
    if operation == GETATTR:
        return bytes(16) + attributes(node)
    if operation == OPEN:
        return bytes(16)
    if operation == READ:
        offset, size = struct.unpack_from("=8xQI", body)
        return content[offset : offset + size]
    return b"" if operation in (RELEASE, FLUSH) else errno.ENOSYS


def serve(device):
    while True:
        request = os.read(device, 1 << 20)
        _, operation, unique, node = REQUEST.unpack_from(request)
        if operation in (FORGET, BATCH_FORGET, INTERRUPT):
            continue
        reply = answer(operation, node, request[REQUEST.size :])
        error, data = (0, reply) if isinstance(reply, bytes) else (-reply, b"")
        with contextlib.suppress(FileNotFoundError):  # its process was killed meanwhile
            os.write(device, struct.pack("=IiQ", 16 + len(data), error, unique) + data)


fuse = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={fuse},rootmode=40000,user_id=0,group_id=0".encode()
if ctypes.CDLL(None).mount(b"flameagent-test", os.fsencode(sys.argv[1]), b"fuse", 0, options):
    sys.exit("cannot mount")
serve(fuse)
