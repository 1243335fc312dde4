#!/usr/bin/env bash
# A library's call of MPI is the library's, although it left no frame.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
program=$checkout/tests/end_to_end/programs/tail_call.c
mpicc -O2 -shared -fPIC -DLIBRARY "$program" -o libgrid.so
mpicc -O2 -c -DLIBRARY "$program" -o grid.o
mpicc -O2 -g -c -DLIBRARY "$program" -o own.o
mpicc -g "$program" -o shared -L. -lgrid -Wl,-rpath,"$PWD"
mpicc -g -fno-plt "$program" -o unstubbed -L. -lgrid -Wl,-rpath,"$PWD"
mpicc -g "$program" grid.o -o static
mpicc -g "$program" own.o -o own

# blames WHOM PROGRAM...
blames() {
  expect 1 mpirewind check --json report.json -- mpirun -n 2 "${@:2}"
  holds ".findings[0].blame == \"$1\"" report.json
}

for linked in shared unstubbed static; do
  blames unknown "./$linked"
  says "grid_total, from tail_call.c:15"
done
blames unknown ./static pointer
says "a function that left no frame, from tail_call.c:17"
blames application ./own
says "tail_call.c:6"
blames application ./own pointer

# A wrapper of the program's ends in the library's function, and a callback of the program's in an MPI call.
cat >wrapper.c <<END
int inner_total(int* value, int rank);
int grid_total(int* value, int rank) { return inner_total(value, rank); }
END
mpicc -O2 -c -DLIBRARY -Dgrid_total=inner_total "$program" -o inner.o
mpicc -O2 -g "$program" wrapper.c inner.o -o wrapped
blames unknown ./wrapped
says "inner_total, from wrapper.c:2"
cat >caller.c <<END
int inner_total(int* value, int rank);
int (*volatile callback)(int*, int) = inner_total;
int grid_total(int* value, int rank) { return callback(value, rank) + 1; }
END
mpicc -O2 -c caller.c
mpicc -O2 -g -c -DLIBRARY -Dgrid_total=inner_total "$program" -o callback.o
mpicc -g "$program" caller.o callback.o -o called_back
blames unknown ./called_back
