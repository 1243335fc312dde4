#!/usr/bin/env bash
# A forecast from a few recorded cycles names the cycle in which the real library gives out, and the recording of that
# failure is explained as an exhaustion.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

mpicc -g "$checkout/tests/end_to_end/programs/cycles.c" -o on-open-mpi
mpicc.mpich -g "$checkout/tests/end_to_end/programs/cycles.c" -o on-mpich

exhaustion='.findings[] | select(.kind == "exhaustion" and .blame == "application")'

# last_cycle DESCRIPTORS COMMAND...: the cycle in which the command fails under this limit.
last_cycle() {
  (ulimit -n "$1" && timeout -k 5 100 "${@:2}" >cycles 2>&1 </dev/null) && fail "it never ran out: $*"
  grep -a '^cycle' cycles | tail -1 | cut -d' ' -f2
}

# foresees LAUNCHER PROGRAM KIND TOLERANCE DESCRIPTORS CYCLES
foresees() {
  local job=("$1" -n 1 "$PWD/$2" "$3") real
  rm -rf short
  expect 0 mpirewind record -o short -- "${job[@]}" "$6"
  expect 1 mpirewind check short --cycles 1000000 --limit "descriptors=$5" --json forecast.json
  real=$(last_cycle "$5" "${job[@]}" 100000)
  holds "$exhaustion | .first_failing_cycle - $real | fabs <= $4" forecast.json
}

# explains LAUNCHER PROGRAM KIND TOLERANCE DESCRIPTORS CYCLES
explains() {
  local real
  foresees "$@"
  rm -rf long
  real=$(last_cycle "$5" mpirewind record -o long --hang-timeout 20 -- "$1" -n 1 "$PWD/$2" "$3" 100000)
  expect 1 mpirewind check long --json failure.json
  holds "$exhaustion | .evidence == \"observed\" and (.first_failing_cycle - $real | fabs <= $4)" failure.json
}

explains mpirun.mpich on-mpich communicators 0 256 3
explains mpirun.mpich on-mpich unevenly 0 256 12
explains mpirun on-open-mpi communicators 0 256 3
explains mpirun on-open-mpi keep-children 1 64 3
explains mpirun.mpich on-mpich files 0 300 3
foresees mpirun on-open-mpi files 0 300 3
foresees mpirun on-open-mpi descriptors 0 300 12

# A step takes 256 KiB and a page, so 1 GiB lasts for 4,032 steps, less what the process starts with.
rm -rf short
expect 0 mpirewind record -o short -- mpirun -n 1 ./on-open-mpi memory 100
expect 1 mpirewind check short --cycles 5000 --limit memory=1GiB --json memory.json
holds "$exhaustion | .first_failing_cycle > 3600 and .first_failing_cycle < 4300" memory.json
holds "[$exhaustion | .sites[].call] == [\"MPI_Barrier\", \"MPI_Bcast\"]" memory.json

# Calls that all differ make the recorder grow, which is not the program's doing.
rm -rf short
expect 0 mpirewind record -o short -- mpirun -n 1 ./on-open-mpi tags 16000
expect 0 mpirewind check short --json steady.json
holds '.findings | length == 0' steady.json

rm -rf short
expect 0 mpirewind record -o short -- mpirun -n 2 ./on-open-mpi connect 4
expect 0 mpirewind check short --cycles 1000000
says "the late ones are balanced"
expect 1 mpirewind replay short --library intel-2021 --cycles 2050
says I_MPI_SPAWN_EXPERIMENTAL
