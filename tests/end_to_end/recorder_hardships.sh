#!/usr/bin/env bash
# Whatever happens to the recorder, the job runs on unchanged, one line says what was lost, and the trace says so too.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
programs=$build/tests/recording

one_line() {
  says "$1"
  [[ $(grep -c '^mpirewind:' output) == 1 ]] || fail "not one line in:"$'\n'"$(<output)"
}

echo "ulimit -f"
expect 0 env UCX_TLS=self bash -c 'ulimit -f 40; exec "$@"' - \
  mpirewind record -o limited -- "$programs/loops.mpich" to_itself 50000
says "made 50000 turns"
one_line "File too large"
expect 3 mpirewind check limited
says "File too large"

echo "no room at all, which is no hang"
expect 0 bash -c 'ulimit -f 1; exec "$@"' - mpirewind record -o roomless --hang-timeout 1 -- "$programs/foreign_program"
says "barrier gave 42"
one_line "no room for the log"

echo "a full disk"
expect 0 env LD_PRELOAD="$programs/libfull_disk.so" mpirewind record -o full -- \
  mpirun.mpich -n 2 "$programs/loops.mpich" to_itself 50000
says "rank 1 made 50000 turns"
one_line "No space left on device"
expect 3 mpirewind check full
says "No space left on device"

echo "a folder that cannot be made"
touch file
expect 0 mpirewind record -o file/run --hang-timeout 0.1 -- mpirun.mpich -n 2 "$programs/loops.mpich" to_itself 10
says "rank 1 made 10 turns"
one_line "the job runs unrecorded"
expect 0 env LD_PRELOAD="$build/lib/libmpirewind.so" MPIREWIND_DIR=file/run mpirun.mpich -n 2 "$programs/loops.mpich" to_itself 10
one_line "the job runs unrecorded"

echo "a program that takes over the log's descriptor"
expect 0 mpirewind record -o robbed -- "$programs/hardships.mpich" takes_descriptors
one_line "Bad file descriptor"

survives_cut() {
  rm -rf cut
  expect 0 mpirewind record -o cut -- mpirun.mpich -n 2 "$programs/hardships.mpich" "$@"
  expect 3 mpirewind check cut
  grep -qE 'the log 0\.|calls of rank 0' output || fail "the cut log is not named in:"$'\n'"$(<output)"
}

echo "a log that is cut while it is written"
for size in 0 100 4096 10000; do
  survives_cut cuts_log $size
done
survives_cut cuts_log 0 and-sleeps
survives_cut claims_signals_and_cuts_log 0
survives_cut claims_signals_and_cuts_log 10000

echo "a folder that is removed"
expect 0 mpirewind record -o removed -- mpirun.mpich -n 2 "$programs/hardships.mpich" removes_folder

echo "no mapped files"
export MPIREWIND_NO_MMAP=1
survives_cut cuts_log 0 and-sleeps
survives_cut cuts_log 10000
expect 0 mpirewind record -o unmapped -- mpirun.mpich -n 2 "$programs/loops.mpich" to_itself 5000
expect 0 mpirewind check unmapped --json report.json
holds '.trace.calls == 2 * (3 * 5000 + 2)' report.json
expect 124 mpirewind record -o unmapped-hang --hang-timeout 3 -- mpirun.mpich -n 2 "$programs/forced.mpich" crossing 1000000
expect 1 mpirewind check unmapped-hang --json report.json
holds '[.findings[] | .kind, .evidence] == ["deadlock", "observed"]' report.json
unset MPIREWIND_NO_MMAP

echo "an unknown ABI, whose silence is no hang"
expect 0 mpirewind record -o foreign --hang-timeout 1 -- "$programs/foreign_program"
says "barrier gave 42"
one_line "neither Open MPI's nor MPICH's ABI"
expect 3 mpirewind check foreign
