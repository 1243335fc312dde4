#!/usr/bin/env bash
# `check --` brings about orders of locks, batches and threads that a plain run does not show.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
mpicc -g -pthread "$checkout/tests/end_to_end/programs/freedoms.c" -o app

for scene in locks:deadlock batch:deadlock probes:truncation; do
  expect 0 mpirun -n 2 ./app "${scene%:*}"
  expect 1 mpirewind check --json faulty.json -- mpirun -n 2 ./app "${scene%:*}"
  holds ".findings[0] | .kind == \"${scene#*:}\" and .evidence == \"confirmed\"" faulty.json
  expect 0 mpirewind check -- mpirun -n 2 ./app "${scene%:*}" safe
done
