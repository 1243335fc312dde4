#!/usr/bin/env bash
# A bound on what follows the ranks is a gap wherever it stands, and so is code that might hold one.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
program=$checkout/tests/end_to_end/programs/capped_fan.c
echo '#define CAP(n) ((n) < 6 ? (n) : 6)' >cap.h
printf '#include "cap.h"\nvoid fan(int ranks, int* width) { *width = CAP(ranks); }\n' >capped.c
echo 'void fan(int ranks, int* width) { *width = 2 * ranks; }' >doubled.c
mpicc -c capped.c
mpicc -g "$program" capped.c -o capped
mpicc -g "$program" doubled.c -o doubled
mpicc -g "$program" capped.o -o hidden
mpicc "$program" doubled.c -o bare

# extrapolates STATUS PROGRAM
extrapolates() {
  for ranks in 2 3 4; do expect 0 mpirewind record -o "$2$ranks" -- mpirun -n "$ranks" "./$2"; done
  expect "$1" mpirewind extrapolate "$2"{2,3,4} --ranks 9 -o "$2.trace"
}

extrapolates 0 doubled
extrapolates 3 capped
says "the condition at cap.h:1 follows the ranks"
extrapolates 3 hidden
says "what fan gives at capped_fan.c:12 follows the ranks"
extrapolates 3 bare
says "the source of the program is not at hand"
