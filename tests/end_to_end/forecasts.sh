#!/usr/bin/env bash
# A forecast from a few recorded cycles names the cycle in which the real library gives out, and the recording of that
# failure is explained as an exhaustion.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

mpicc -g "$checkout/tests/end_to_end/programs/cycles.c" -o on-open-mpi
mpicc.mpich -g "$checkout/tests/end_to_end/programs/cycles.c" -o on-mpich

# compare LAUNCHER PROGRAM KIND TOLERANCE DESCRIPTORS
compare() {
  local job=("$1" -n 1 "$PWD/$2" "$3") tolerance=$4 descriptors=$5 real
  rm -rf short long
  expect 0 mpirewind record -o short -- "${job[@]}" 3
  expect 1 mpirewind check short --cycles 1000000 --limit "descriptors=$descriptors" --json forecast.json
  (
    ulimit -n "$descriptors"
    timeout -k 5 100 mpirewind record -o long --hang-timeout 20 -- "${job[@]}" 100000 >cycles 2>&1 </dev/null
  ) && fail "$1 never ran out of $3"
  real=$(grep -a '^cycle' cycles | tail -1 | cut -d' ' -f2)
  local exhaustion='.findings[] | select(.kind == "exhaustion" and .blame == "application")'
  holds "$exhaustion | .first_failing_cycle - $real | fabs <= $tolerance" forecast.json
  expect 1 mpirewind check long --json failure.json
  holds "$exhaustion | .evidence == \"observed\" and (.first_failing_cycle - $real | fabs <= $tolerance)" failure.json
}

compare mpirun.mpich on-mpich communicators 0 256
compare mpirun on-open-mpi communicators 0 256
compare mpirun on-open-mpi keep-children 1 64

rm -rf short
expect 0 mpirewind record -o short -- mpirun -n 2 ./on-open-mpi connect 4
expect 0 mpirewind check short --cycles 1000000
says "they are balanced"
expect 1 mpirewind replay short --library intel-2021 --cycles 2050
says I_MPI_SPAWN_EXPERIMENTAL
