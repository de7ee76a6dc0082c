"""One thread holds a lock, again and again, while another waits for it."""

import threading
import time

lock = threading.Lock()
turn = threading.Barrier(2)


def hold():
    with lock:
        turn.wait()
        time.sleep(0.04)


def acquire():
    with lock:
        pass


def waiter():
    while True:
        turn.wait()
        acquire()
        turn.wait()


threading.Thread(target=waiter).start()
print("started", flush=True)
while True:
    hold()
    turn.wait()
