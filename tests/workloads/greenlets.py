"""usage: greenlets.py DEPTH CPU_SECONDS. Works in a greenlet that is nested so deep; 0 is in none.

The key function is so brief that its call of the interpreter's loop is often starting or ending.
"""

import sys
import time

from greenlet import greenlet

ITEMS = [0] * 1000


def key(item):
    return item


def work(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        max(ITEMS, key=key)


def nest(depth, seconds):
    if depth:
        greenlet(nest).switch(depth - 1, seconds)
    else:
        work(seconds)


nest(int(sys.argv[1]), float(sys.argv[2]))
