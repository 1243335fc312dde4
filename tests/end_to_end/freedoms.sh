#!/usr/bin/env bash
# `check --` brings about answers that a plain run does not show, and finds every answer harmless in a correct program.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
mpicc -g -pthread "$checkout/tests/end_to_end/programs/freedoms.c" -o app

for row in 2:locks:deadlock 2:batch:deadlock 2:probes:truncation 2:lazy:deadlock 2:cancel:deadlock \
  2:first:deadlock 2:reader:crash 2:hurry:deadlock 2:rounds:crossed-message 3:farm:crash; do
  IFS=: read -r ranks scene kind <<<"$row"
  expect 0 mpirun -n "$ranks" ./app "$scene"
  expect 1 mpirewind check --reruns 8 --json faulty.json -- mpirun -n "$ranks" ./app "$scene"
  holds ".findings[0] | .kind == \"$kind\" and .evidence == \"confirmed\"" faulty.json
  expect 0 mpirewind check --reruns 8 --require-complete -- mpirun -n "$ranks" ./app "$scene" safe
done
