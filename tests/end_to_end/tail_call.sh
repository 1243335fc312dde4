#!/usr/bin/env bash
# A library's call of MPI is the library's, although it left no frame.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
mpicc -O2 -shared -fPIC -DLIBRARY "$checkout/tests/end_to_end/programs/tail_call.c" -o libgrid.so
mpicc -g "$checkout/tests/end_to_end/programs/tail_call.c" -o app -L. -lgrid -Wl,-rpath,"$PWD"

expect 0 mpirewind record -o run -- mpirun -n 2 ./app
expect 1 mpirewind check run --json report.json
says "grid_total, from tail_call.c:15"
holds '.findings[0].blame == "unknown"' report.json
