#!/usr/bin/env bash
# The calls that MPI 4 added are recorded with their arguments, and checked.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
mpicc.mpich -g -pthread "$checkout/tests/end_to_end/programs/mpi4_calls.c" -o app

for scene in collectives partitioned generalised session sessions both; do
  expect 0 mpirewind check --require-complete --json report.json -- mpirun.mpich -n 2 ./app "$scene"
  holds '.findings == [] and .trace.unsupported == []' report.json
done

for row in collectives:collective-mismatch partitioned:deadlock generalised:deadlock session:deadlock sessions:deadlock; do
  expect 1 mpirewind check --reruns 0 --hang-timeout 3 --json report.json -- mpirun.mpich -n 2 ./app "${row%:*}" faulty
  holds "[.findings[] | [.kind, .blame]] == [[\"${row#*:}\", \"application\"]]" report.json
done
