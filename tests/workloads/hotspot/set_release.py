"""set_release.py PID N: makes a JVM that the test has started claim to be of that release."""

import struct
import subprocess
import sys
from pathlib import Path

pid, release = sys.argv[1:]
first = next(row for row in Path(f"/proc/{pid}/maps").read_text().splitlines() if "libjvm" in row)
base = int(first.split("-")[0], 16)
exports = subprocess.check_output(["nm", "-D", "--defined-only", first.split()[-1]], text=True)
symbols = {row.split()[2].split("@")[0]: int(row.split()[0], 16) for row in exports.splitlines()}

with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:

    def read(address, size):
        memory.seek(address)
        return memory.read(size)

    def word(address):
        return struct.unpack("Q", read(address, 8))[0]

    def exported(name):
        return word(base + symbols[f"gHotSpotVMStruct{name}"])

    field = b"_vm_major_version\0"
    row = exported("s")
    while read(word(row + exported("EntryFieldNameOffset")), len(field)) != field:
        row += exported("EntryArrayStride")
    memory.seek(word(row + exported("EntryAddressOffset")))
    memory.write(struct.pack("i", int(release)))
