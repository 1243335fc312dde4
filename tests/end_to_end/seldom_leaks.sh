#!/usr/bin/env bash
# A run that is too short to show a leak's growth does not pass.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

# program NAME STEP [OBJECT]: a program with this statement in its loop.
program() {
  cat >"$1.c" <<END
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
void advance(void);
int main(int argc, char** argv) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Init(&argc, &argv);
  for (int step = 1; step <= atoi(argv[1]); ++step) {
    $2
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
  return MPI_Finalize();
}
END
  mpicc -g "$1.c" "${@:3}" -o "$1"
}

program leaking 'if (step % 5 == 0) MPI_Comm_dup(MPI_COMM_WORLD, &comm);'
expect 3 mpirewind check -- mpirun -n 2 ./leaking 4
says "has not run yet"
expect 3 mpirewind check -- mpirun -n 2 ./leaking 6
says "too seldom"
program leading 'if (step % 5 == 1) MPI_Comm_dup(MPI_COMM_WORLD, &comm);'
expect 3 mpirewind check -- mpirun -n 2 ./leading 4
program spinning_up 'if (step > 50)
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);'
expect 3 mpirewind check -- mpirun -n 2 ./spinning_up 20
program writing 'if (step % 4 == 0) (void)fopen("/dev/null", "w");'
expect 3 mpirewind check --cycles 100000000 -- mpirun -n 2 ./writing 3
says "closes none"
program closing 'if (step % 4 == 0) fclose(fopen("/dev/null", "w"));'
expect 0 mpirewind check --cycles 100000000 -- mpirun -n 2 ./closing 10
program replacing 'if (step % 5 == 0) { if (step > 5) MPI_Comm_free(&comm); MPI_Comm_dup(MPI_COMM_WORLD, &comm); }'
expect 0 mpirewind check -- mpirun -n 2 ./replacing 4
expect 0 mpirewind check -- mpirun -n 2 ./replacing 6

program pooling 'static MPI_Request ring[32];
    MPI_Request* slot = &ring[step % 32];
    if (step > 32)
      MPI_Wait(slot, MPI_STATUS_IGNORE);
    MPI_Isend(&argc, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, slot);'
expect 3 mpirewind check -- mpirun -n 2 ./pooling 20
says "may be a pool"

program checkpointing 'MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (step % 100 == 0) { MPI_Comm io; MPI_Comm_dup(comm, &io); MPI_Comm_free(&io); }'
expect 1 mpirewind check -- mpirun -n 2 ./checkpointing 20

# What may yet stop growing is no error.
program refining 'static double h = 1;
    if (h > 1e-3) {
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);
      h *= 0.8;
    }'
expect 3 mpirewind check -- mpirun -n 2 ./refining 20
says "may turn false for good"
program settled 'if (step > 2)
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);'
expect 1 mpirewind check -- mpirun -n 2 ./settled 20
program caching_files 'static FILE* files[48];
    if (!files[step % 48])
      files[step % 48] = fopen("/dev/null", "w");'
expect 3 mpirewind check --cycles 100000000 -- mpirun -n 2 ./caching_files 30
expect 0 mpirewind check --cycles 100000000 -- mpirun -n 2 ./caching_files 200
exchange='MPI_Sendrecv_replace(&argc, 1, MPI_INT, 0, tag, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);'
for tag in '1 step * 512' '3 step * 512 % 32000' '3 0; static int next; if (next > 32000) next = 0; next += 512; tag = next'; do
  program tagging "int tag = ${tag#* }; $exchange"
  expect "${tag%% *}" mpirewind check --library mpich-4.0 --cycles 1000000 -- mpirun -n 2 ./tagging 20
done

program tagging "int tag = step % 32768 * 65536; $exchange"
expect 0 mpirewind record -o tags -- mpirun -n 2 ./tagging 20
expect 3 mpirewind check tags --cycles 1000000
program tagging "static int tag; tag += 200000; if (tag >= 200000000) tag -= 200000000; $exchange"
expect 3 mpirewind check --library mpich-4.0 --cycles 1000000 -- mpirun -n 2 ./tagging 20
program skipping 'MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (step > 500)
      continue;
    MPI_Comm_free(&comm);'
expect 3 mpirewind check --cycles 100000 -- mpirun -n 2 ./skipping 20
program batching 'static MPI_Comm kept[64];
    static int count;
    MPI_Comm_dup(MPI_COMM_WORLD, &kept[count++]);
    while (count > 50)
      MPI_Comm_free(&kept[--count]);'
expect 3 mpirewind check -- mpirun -n 2 ./batching 20

cat >ring.c <<END
#include <mpi.h>
static void drop(MPI_Comm old) {
  if (old == 0) return;
  MPI_Comm_free(&old);
}
int main(int argc, char** argv) {
  MPI_Comm ring[32] = {0};
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 20 * argc; ++step) {
    drop(ring[step % 32]);
    MPI_Comm_dup(MPI_COMM_WORLD, &ring[step % 32]);
  }
  for (int slot = 0; slot < 32; ++slot)
    drop(ring[slot]);
  return MPI_Finalize();
}
END
mpicc -g ring.c -o ring
expect 3 mpirewind check --cycles 100000 -- mpirun -n 2 ./ring

cat >library.c <<END
#include <mpi.h>
void advance(void) {
  static int calls;
  static MPI_Comm comm;
  if (calls++ % 4 == 0) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Barrier(comm);
}
END
mpicc -c library.c
program through_library 'advance();' library.o
expect 0 mpirewind record -o run -- mpirun -n 2 ./through_library 4
expect 0 mpirewind check run --library mpich-4.0 --cycles 8000
expect 3 mpirewind check run --library mpich-4.0 --cycles 8200
says "too seldom"
