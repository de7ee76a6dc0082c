"""usage: fastcgi.py PORT ROUNDS SCRIPT...

Asks a FastCGI server on loopback for each script in turn, two at a time, and prints the replies.
Without arguments, prints a free port.
"""

import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

BEGIN_REQUEST, PARAMS, STDIN, STDOUT = 1, 4, 5, 6
RESPONDER = 1


def record(kind, body=b""):
    return struct.pack(">BBHHH", 1, kind, 1, len(body), 0) + body


def pair(name, value):
    return struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + name + value


def request(script):
    params = pair(b"REQUEST_METHOD", b"GET") + pair(b"SCRIPT_FILENAME", script.encode())
    begin = record(BEGIN_REQUEST, struct.pack(">H6x", RESPONDER))
    reply = b""
    with socket.create_connection(("127.0.0.1", int(sys.argv[1])), timeout=60) as server:
        server.sendall(begin + record(PARAMS, params) + record(PARAMS) + record(STDIN))
        stream = server.makefile("rb")
        while header := stream.read(8):
            kind, size, padding = struct.unpack(">xB2xHBx", header)
            body = stream.read(size + padding)[:size]
            reply += body if kind == STDOUT else b""
    return reply.decode()


if len(sys.argv) == 1:
    print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])
else:
    with ThreadPoolExecutor(2) as pool:
        print(*pool.map(request, sys.argv[3:] * int(sys.argv[2])), sep="\n")
