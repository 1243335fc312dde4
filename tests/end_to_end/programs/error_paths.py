"""Rank 0 receives one object, and repeats that after an error if it is given an argument."""
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
if world.rank == 1:
    world.ssend("value", dest=0)
while world.rank == 0:
    try:
        world.recv(source=1)
        break
    except MPI.Exception as error:
        if len(sys.argv) == 1:
            raise
        print("no memory" if error.Get_error_class() == MPI.ERR_NO_MEM else error)
