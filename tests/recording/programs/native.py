"""Calls MPI through native code, which gives up the interpreter's lock meanwhile, as h5py does."""
import ctypes
import threading

from mpi4py import MPI

library = ctypes.CDLL(MPI.__file__)
world = ctypes.c_void_p(MPI._handleof(MPI.COMM_WORLD))


class TestBarrier:
    def test_native(self) -> None:
        library.MPI_Barrier(world)

    def test_mpi4py(self) -> None:
        MPI.COMM_WORLD.Barrier()


first = TestBarrier().test_native()
second = TestBarrier().test_native()
TestBarrier().test_mpi4py()
thread = threading.Thread(target=TestBarrier().test_native)
thread.start()
thread.join()
