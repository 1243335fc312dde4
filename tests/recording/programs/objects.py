"""mpi4py loads MPI late and privately, and keeps a communicator of its own for reducing objects."""
from mpi4py import MPI


def exchange(comm: MPI.Comm) -> int:
    return comm.sendrecv(comm.rank, dest=1 - comm.rank)


copy = MPI.COMM_WORLD.Dup()
total = copy.allreduce(exchange(copy))
copy.Free()
if MPI.COMM_WORLD.rank == 0:
    print("total", total)
