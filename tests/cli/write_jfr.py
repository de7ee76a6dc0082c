"""write_jfr.py CASE: writes a small JFR recording with what no JDK writes on demand."""

import struct
import sys

# A field is NAME:TYPE, with * before the type of a constant and [] after that of an array.
TYPES = {
    "boolean": "",
    "double": "",
    "long": "",
    "java.lang.String": "",
    "jdk.types.Symbol": "string:java.lang.String",
    "java.lang.Class": "name:*jdk.types.Symbol",
    "java.lang.Thread": "osName:java.lang.String osThreadId:long javaName:java.lang.String",
    "jdk.types.FrameType": "description:java.lang.String",
    "jdk.types.Method": "type:*java.lang.Class name:*jdk.types.Symbol descriptor:*jdk.types.Symbol",
    "jdk.types.StackFrame": "method:*jdk.types.Method lineNumber:long type:*jdk.types.FrameType",
    "jdk.types.StackTrace": "truncated:boolean frames:jdk.types.StackFrame[]",
    "jdk.DataLoss": "startTime:long amount:long",
    "jdk.CPUTimeSamplesLost": "startTime:long lostSamples:long",
    "kiln.Nest": "inner:kiln.Nest",
}
COMMON = "startTime:long heat:double eventThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace"
TYPES |= {
    "jdk.ExecutionSample": COMMON,
    "jdk.CPUTimeSample": COMMON + " samplingPeriod:long",
    "jdk.ThreadPark": COMMON + " duration:long",
    "jdk.ObjectAllocationOutsideTLAB": COMMON + " allocationSize:long objectClass:*java.lang.Class",
    "jdk.ObjectAllocationSample": COMMON + " weight:long objectClass:*java.lang.Class",
    "kiln.Firing": COMMON,
}
IDS = {name: number for number, name in enumerate(TYPES, 2)}
TICKS_PER_SECOND = 3 * 10**9


def ints(*values):
    out = bytearray()
    for signed in values:
        value = signed % 2**64
        for _ in range(8):
            if value < 128:
                break
            out.append(value & 127 | 128)
            value >>= 7
        out.append(value)
    return bytes(out)


def utf8(text):
    return ints(3, len(text.encode())) + text.encode()


def utf16(text):
    data = text.encode("utf-16-be")
    return ints(4, len(data) // 2, *struct.unpack(f">{len(data) // 2}H", data))


def event(type_id, body):
    size = 4 + len(ints(type_id) + body)
    padded = bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21])
    return padded + ints(type_id) + body


def metadata():
    strings = {}

    def element(tag, attributes, children=()):
        words = [tag, *(str(word) for pair in attributes.items() for word in pair)]
        tag, *pairs = (strings.setdefault(word, len(strings)) for word in words)
        return ints(tag, len(attributes), *pairs, len(children)) + b"".join(children)

    def field(text):
        name, kind = text.split(":")
        flags = {"constantPool": "true"} if "*" in kind else {"dimension": int("[]" in kind)}
        if "[]" in kind:
            flags["dimension"] = 1
        return element("field", {"name": name, "class": IDS[kind.strip("*[]")], **flags})

    classes = [
        element("class", {"name": name, "id": IDS[name]}, [field(text) for text in fields.split()])
        for name, fields in TYPES.items()
    ]
    root = element("root", {}, [element("metadata", {}, classes), element("region", {})])
    return event(0, ints(0, 0, 1, len(strings)) + b"".join(map(utf8, strings)) + root)


def checkpoint(pools):
    body = ints(0, 0, 0, 0, len(pools))
    for name, values in pools.items():
        body += ints(IDS[name], len(values))
        body += b"".join(ints(key) + value for key, value in enumerate(values, 1))
    return event(1, body)


def sample(name, seconds, stack, *more, thread=1):
    ticks = int(seconds * TICKS_PER_SECOND)
    return event(IDS[name], ints(ticks) + bytes(8) + ints(thread, stack, *more))


def chunk(second, events, **pools):
    """One second long. Stack 1 is Java, 2 goes into the kernel, and 3 has a missing method."""
    symbols = ["kiln/Kiln", "main", "()V", "write", "()L;", "vfs_write", "(Lk;)L;", "[[I"]
    constants = {
        "java.lang.String": [utf16("gl\U0001f525ze")],
        "jdk.types.Symbol": [*map(utf8, symbols), pools.get("name", ints(2, 1))],
        "java.lang.Class": [ints(1), ints(8)],
        "java.lang.Thread": [ints(1, 41, 5, 4) + b"caf\xe9", utf8("gc") + ints(42, 0)],
        "jdk.types.FrameType": [*map(utf8, ["Interpreted", "C1 compiled", "Native", "Kernel"])],
        "jdk.types.Method": [ints(1, 2, 3), ints(1, 9, 3), ints(0, 4, 5), ints(0, 6, 7)],
        "jdk.types.StackTrace": [
            ints(0, 2, 2, 7, 2, 1, 3, 1),
            ints(0, 3, 4, -1, 4, 3, -1, 3, 1, 4, 1),
            ints(0, 2, 9999, 1, 1, 1, 5, 1),
        ],
    }
    constants["jdk.types.Method"] += pools.get("methods", [])
    constants["jdk.types.StackTrace"] += pools.get("stacks", [])
    body = metadata() + checkpoint(constants | pools.get("others", {})) + b"".join(events)
    times = ((1_700_000_000 + second) * 10**9, 10**9, second * TICKS_PER_SECOND, TICKS_PER_SECOND)
    return b"FLR\0" + struct.pack(">HH7QI", 2, 1, 68 + len(body), 0, 68, *times, 1) + body


def kiln():
    first = [
        sample("jdk.ExecutionSample", 0.25, 1),
        sample("jdk.ExecutionSample", 0.5, 2, thread=2),
        sample("jdk.ThreadPark", 0.5, 1, TICKS_PER_SECOND // 4),
        sample("jdk.ObjectAllocationOutsideTLAB", 0.5, 2, 1000, 1),
        sample("kiln.Firing", 0.5, 1),
    ]
    second = [
        sample("jdk.ExecutionSample", 2.5, 1),
        sample("jdk.ObjectAllocationSample", 2.5, 1, 2**62, 2),
    ]
    return chunk(0, first) + chunk(2, second)


def lossy():
    events = [sample("jdk.CPUTimeSample", 0, stack, 30_000_000) for stack in (0, 1, 3, 77)]
    losses = [
        event(IDS[name], ints(0, 2048)) for name in ("jdk.DataLoss", "jdk.CPUTimeSamplesLost")
    ]
    return chunk(0, events + losses)


def one_stack(frames, **pools):
    stack = ints(0, len(frames)) + b"".join(frames)
    return chunk(0, [sample("jdk.ExecutionSample", 0, 4)], stacks=[stack], **pools)


def redefined(name, fields, make):
    TYPES[name] = fields
    return make()


CASES = {
    "constant-frames": lambda: redefined(
        "jdk.types.StackTrace",
        "truncated:boolean frames:*jdk.types.StackFrame[]",
        lambda: chunk(
            0,
            [sample("jdk.ExecutionSample", 0, 1)],
            others={"jdk.types.StackTrace": [ints(0, 3, 1, 1, 1)]},
        ),
    ),
    "long-with-fields": lambda: redefined("long", "inner:long", kiln),
    "kiln": kiln,
    "lossy": lossy,
    "nested": lambda: one_stack([ints(1, 1, 1)], others={"kiln.Nest": [b"\0"]}),
    "deep": lambda: one_stack([ints(1, 1, 1)] * 524_289),
    "expanding": lambda: one_stack(
        [ints(method, 1, 1) for method in range(5, 1005)],
        name=utf8("n" * 60_000),
        methods=[ints(1, 9, 3)] * 1000,
    ),
}
sys.stdout.buffer.write(CASES[sys.argv[1]]())
