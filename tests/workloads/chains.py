"""usage: chains.py SCENE CPU_SECONDS. Each scene spins at the end of a known chain of calls."""

import asyncio
import sys
import threading
import time
import zlib


def spin(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        for _ in range(20000):
            pass


class Kiln:
    def __init__(self, seconds):
        self.fire(seconds)

    def fire(self, seconds):
        spin(seconds)


def method(seconds):
    for _ in range(200):
        Kiln(seconds / 200)


def callback(seconds):
    def key(item):
        spin(seconds)

    sorted([1], key=key)


def produce(seconds):
    for _ in range(10):
        spin(seconds / 10)
        yield 1


def generator(seconds):
    sum(produce(seconds))


async def inner(seconds):
    await asyncio.sleep(0)
    spin(seconds)


async def outer(seconds):
    await inner(seconds)


def coroutine(seconds):
    asyncio.run(outer(seconds))


def descend(depth, seconds):
    if depth > 1:
        descend(depth - 1, seconds)
    else:
        spin(seconds)


def recursion(seconds):
    sys.setrecursionlimit(6000)
    descend(5000, seconds)


def sixty(seconds):
    spin(seconds * 0.6)


def thirty(seconds):
    spin(seconds * 0.3)


def ten(seconds):
    spin(seconds * 0.1)


def threads(seconds):
    started = [threading.Thread(target=part, args=(seconds,)) for part in (sixty, thirty, ten)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def compress(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        zlib.compress(bytes(range(256)) * 4000)


def reuse(seconds):
    """Each function is freed before the next is made, mostly at the same addresses."""
    for name in ["gen_a", "gen_b", "gen_é", "gen_窯"] * 5:
        scope = {"spin": spin}
        exec(f"def {name}(seconds):\n    spin(seconds)", scope)
        scope[name](seconds / 20)
        scope.clear()


def nap(seconds):
    time.sleep(seconds)


def doze():
    for _ in range(80):
        time.sleep(1e-5)


def bursts(seconds):
    for _ in range(5):
        doze()
        nap(seconds / 5)


def take_both(first, second, barrier):
    with first:
        barrier.wait()
        second.acquire()


def left(*arguments):
    take_both(*arguments)


def right(*arguments):
    take_both(*arguments)


class Worker(threading.Thread):
    """With many attributes of its own, or one that has been looked at, it has a dict."""

    def __init__(self, attributes, **options):
        for number in range(attributes):
            setattr(self, f"attribute_{number}", number)
        super().__init__(**options)


def named(seconds):
    for name in ["plain", "crowded", "looked at", "a name that Linux would cut, 窯"]:
        thread = Worker(40 * (name == "crowded"), target=spin, args=(seconds,), name=name)
        if name == "looked at":
            vars(thread)
        thread.start()
        thread.join()


def deadlock(_):
    a, b, barrier = threading.Lock(), threading.Lock(), threading.Barrier(3)
    threading.Thread(target=left, args=(a, b, barrier), name="left hand of darkness").start()
    threading.Thread(target=right, args=(b, a, barrier), name="правая").start()
    barrier.wait()
    open("stuck", "w").close()
    a.acquire()


def main():
    for scene in sys.argv[1].split(","):
        globals()[scene](float(sys.argv[2]))


main()
