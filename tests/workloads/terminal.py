"""usage: terminal.py WORDS COMMAND...

Runs the command on a terminal, types Ctrl-C once it has shown WORDS, prints all that it showed,
and exits as it did.
"""

import contextlib
import os
import pty
import signal
import sys

signal.alarm(60)
pid, terminal = pty.fork()
if pid == 0:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execvp(sys.argv[2], sys.argv[2:])

shown = b""
typed = False
with contextlib.suppress(OSError):
    while more := os.read(terminal, 4096):
        shown += more
        if not typed and sys.argv[1].encode() in shown:
            typed = os.write(terminal, b"\x03")
sys.stdout.buffer.write(shown)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
