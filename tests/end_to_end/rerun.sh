#!/usr/bin/env bash
# rerun repeats a race on both libraries, whatever the build, and lets a program go that leaves the recording.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
source=$checkout/tests/end_to_end/programs/arrivals.c

# printed_by FILE COMMAND...: keeps the standard output of a command that must succeed.
printed_by() { timeout -k 5 100 "${@:2}" >"$1" 2>errors </dev/null || fail "status $? from: ${*:2}"$'\n'"$(<errors)"; }

repeats_on() {
  local compiler=$1 launcher=$2 trace=run-$1
  "$compiler" -g -O2 "$source" -o app
  printed_by recorded mpirewind record -o "$trace" -- "$launcher" -n 4 ./app 2
  printed_by plain "$launcher" -n 4 ./app 2
  ! cmp -s recorded plain || fail "the program does not race"
  for rerun in {1..20}; do
    ((rerun != 11)) || "$compiler" -g -O0 -DCHATTY "$source" -o app
    printed_by repeated mpirewind rerun "$trace" -- "$launcher" -n 4 ./app 2
    diff recorded repeated || fail "rerun $rerun under $launcher printed something else"
    ! grep mpirewind: errors || fail "rerun $rerun under $launcher had something to say"
  done

  expect 3 mpirewind rerun "$trace" -- "$launcher" -n 4 ./app 2 call
  says "rank 1 left the recording, and the job runs free: it called MPI_Barrier(MPI_COMM_SELF), where the recording has"
  says "MPI_Barrier(MPI_COMM_WORLD) at arrivals.c:"
  [[ $(grep -c ^tickets output) == 2 ]] || fail "the job did not finish:"$'\n'"$(<output)"
}
repeats_on mpicc mpirun
repeats_on mpicc.mpich mpirun.mpich

run="run-mpicc.mpich"
expect 3 mpirewind rerun $run -- mpirun.mpich -n 4 ./app 3
says "where the recording has call"
says MPI_Win_free
expect 3 mpirewind rerun $run -- mpirun.mpich -n 3 ./app 2
says "its job has 3 ranks, and the recorded one had 4"
expect 3 mpirewind rerun $run -- mpirun.mpich -n 4 ./app 2 crash
says "rank 1 left the recording by ending too early: it died of SIGABRT"
expect 3 mpirewind rerun $run -- true
says "no MPI process of it was seen"
expect 7 mpirewind rerun $run -- sh -c 'mpirun.mpich -n 4 ./app 2; exit 7'

# A crash comes again with its own status, and its absence is a departure.
mpicc -g "$source" -o crashing
expect 134 mpirewind record -o crash -- mpirun -n 4 ./crashing 2 crash
expect 134 mpirewind rerun crash -- mpirun -n 4 ./crashing 2 crash
expect 3 mpirewind rerun crash -- mpirun -n 4 ./crashing 2
says "where the recording has no further call"

expect 0 mpirewind convert $run -o run.trace
expect 0 mpirewind rerun run.trace -o kept -- mpirun.mpich -n 4 ./app 2
expect 0 mpirewind show kept --summary
[[ -z $(find . -name 'mpirewind-*') ]] || fail "a rerun left its folder behind"

expect 2 mpirewind rerun $run --stop-at 9:2 -- true
says "--stop-at '9:2': there is no rank 9"
expect 2 mpirewind rerun $run --debugger gdb -- true
says "--debugger needs --stop-at"
expect 2 mpirewind rerun "$checkout/tests/fixtures/simgrid.txt" -- true
says "cannot be rerun: it was not made by mpirewind record"
