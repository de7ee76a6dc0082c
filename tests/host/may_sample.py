"""Exits 0 for root as on a host, who may use BPF, perf events and namespaces; else prints why not.

It asks the kernel and not flameagent, so that a fault of ours can never turn into a skipped test.
"""

import ctypes
import os
import struct
import sys

SYS_BPF, SYS_PERF_EVENT_OPEN = {"x86_64": (321, 298), "aarch64": (280, 241)}[os.uname().machine]
BPF_MAP_CREATE, BPF_MAP_TYPE_LPM_TRIE, BPF_F_NO_PREALLOC = 0, 11, 1
PERF_TYPE_SOFTWARE, PERF_ATTR_SIZE = 1, 64
CLONE_NEWNS = 0x20000

libc = ctypes.CDLL(None, use_errno=True)


def require(what: str, result: int) -> None:
    if result < 0:
        print(f"needs {what}, which the kernel refuses here: {os.strerror(ctypes.get_errno())}")
        sys.exit(1)


if os.geteuid():
    print("needs root")
    sys.exit(1)

# This kind of map takes CAP_BPF, whatever the sysctls say.
trie = struct.pack("5I", BPF_MAP_TYPE_LPM_TRIE, 8, 4, 1, BPF_F_NO_PREALLOC)
require("BPF", libc.syscall(SYS_BPF, BPF_MAP_CREATE, trie, len(trie)))
cpu_clock = struct.pack("2I", PERF_TYPE_SOFTWARE, PERF_ATTR_SIZE).ljust(PERF_ATTR_SIZE, b"\0")
require("perf events", libc.syscall(SYS_PERF_EVENT_OPEN, cpu_clock, 0, -1, -1, ctypes.c_long(0)))
require("namespaces", libc.unshare(CLONE_NEWNS))
