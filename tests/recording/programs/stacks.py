"""A process that stands still outside MPI, with each thread on the line that is marked with its name."""
import threading

from mpi4py import MPI


def zähle():
    while True: pass  # computes


def wait_deep(depth):
    if depth > 0:
        return wait_deep(  # recurses
            depth - 1)
    threading.Event().wait()  # waits


threading.Thread(target=zähle).start()
MPI.COMM_WORLD.Barrier()
wait_deep(2)  # starts
