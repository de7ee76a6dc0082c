"""late_loader.py LIBRARY: opens copies of it until there is a file "go", then works in each."""

import ctypes
import os
import shutil
import sys
import time

copies = []
print("started", flush=True)
while not os.path.exists("go"):
    copies.append(ctypes.CDLL(shutil.copy(sys.argv[1], f"./copy{len(copies)}.so")))
    time.sleep(0.02)
for copy in copies:
    copy.plugin_main(ctypes.c_long(1000 // len(copies) + 1))
