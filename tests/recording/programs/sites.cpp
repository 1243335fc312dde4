// Built with optimisation. Each message's tag is the line from which its helper was called.
#include <alloca.h>
#include <mpi.h>

namespace halo {

[[gnu::noinline]] int send(int line) { return MPI_Send(nullptr, 0, MPI_INT, MPI_PROC_NULL, line, MPI_COMM_WORLD) + 1; }

// The two grow the stack to the same depth, and leave each other's return addresses behind.
[[gnu::noinline]] int from_shallow(int room) {
  asm volatile("" : : "r"(alloca(room)));
  return send(__LINE__) + 1;
}

[[gnu::noinline]] int from_deep(int room) { return from_shallow(room - 16) + send(__LINE__); }

[[gnu::always_inline]] inline int inlined() { return send(__LINE__) + 1; }

int free_inner(MPI_Comm, int, void* inner, void*) { return MPI_Comm_free(static_cast<MPI_Comm*>(inner)); }

}  // namespace halo

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int sum = 0;
  for (int turn = 0; turn < 20; ++turn) {
    sum += halo::send(__LINE__);
    sum += halo::send(__LINE__);
    sum += halo::from_shallow(64 + 16 * (turn % 4));
    sum += halo::from_deep(64 + 16 * (turn % 3));
    sum += halo::inlined();
  }

  // As libraries do, it keeps a communicator of its own in an attribute.
  MPI_Comm outer;
  MPI_Comm inner;
  int key = 0;
  MPI_Comm_dup(MPI_COMM_WORLD, &outer);
  MPI_Comm_dup(outer, &inner);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, halo::free_inner, &key, nullptr);
  MPI_Comm_set_attr(outer, key, &inner);
  MPI_Comm_free(&outer);
  MPI_Finalize();
  return sum > 0 ? 0 : 1;
}
