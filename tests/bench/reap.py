"""usage: reap.py COMMAND...

Runs the command and waits for its orphans too, so that their CPU time counts as this process's.
"""

import contextlib
import ctypes
import os
import sys

PR_SET_CHILD_SUBREAPER = 36

ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:])
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
