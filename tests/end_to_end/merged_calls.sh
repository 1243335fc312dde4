#!/usr/bin/env bash
# A line that the optimiser has made to stand for another is not given out as certain.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
cat >twins.c <<END
#include <mpi.h>
#include <stdio.h>
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (argc == 1) {
    puts("fresh");
    MPI_Ssend(0, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
  } else {
    printf("restart from %s", argv[1]);
    MPI_Ssend(0, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
  }
  return MPI_Finalize();
}
END
mpicc -O2 -g twins.c -o merged
mpicc -g twins.c -o plain
expect 1 mpirewind check -- mpirun -n 1 ./merged
says "whose like call has no code of its own"
expect 1 mpirewind check --json report.json -- mpirun -n 1 ./plain
says "twins.c:7"
holds '[.findings[0].notes[]? | select(contains("like call"))] == []' report.json
