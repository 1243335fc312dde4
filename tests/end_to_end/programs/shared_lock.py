# Usage: shared_lock.py [safe]. One thread of rank 0 receives while it holds the lock that the other needs to send.
import contextlib
import sys
import threading
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
guard = contextlib.nullcontext() if len(sys.argv) > 1 else threading.Lock()


def send():
    with guard:
        world.Send(bytearray(4), 1)


def receive():
    time.sleep(0.3)
    with guard:
        world.Recv(bytearray(4), 1)


if world.rank == 0:
    threads = [threading.Thread(target=send), threading.Thread(target=receive)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
else:
    world.Recv(bytearray(4), 0)
    world.Send(bytearray(4), 0)
