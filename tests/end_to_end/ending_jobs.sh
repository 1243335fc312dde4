#!/usr/bin/env bash
# A job is ended on proof that it cannot go on, or when the user asks, and never because it is out of sight.
# shellcheck source=tests/end_to_end/waiting_job.bash
source "$(dirname "$0")/waiting_job.bash"

for mode in polls thread; do
  echo "a job that only looks hung runs on: $mode"
  start check --reruns 0 --json report.json -- mpirun -n 2 ./waits $mode
  await grep -q "looks hung" output
  says "--hang-timeout"
  sleep 3
  touch go
  ends_with 0
  [[ $(grep -c "looks hung" output) == 1 ]] || fail "it was said more than once"
  holds '.findings == []' report.json
done

echo "a signal gives the report, even if the command ignores it"
start check --json report.json -- sh -c 'trap "" TERM; mpirun -n 2 ./waits polls; exit'
await grep -q "looks hung" output
kill -TERM "$job"
ends_with "1|3"
holds '.trace.processes == 2 and any(.notes[]; contains("interrupted by a signal"))' report.json

echo "the user may bound it"
start check --hang-timeout 2 -- mpirun -n 2 ./waits polls
ends_with "1|3"
says "that --hang-timeout allows"

echo "a proven hang ends by itself"
start check -- mpirun -n 2 ./waits spawn
ends_with 1
says "none of its calls could ever complete"

for mishap in "mv run moved" "rm -r run" "rm run/*.calls" "truncate -s 0 run/*.calls" "mv run moved; cp -r moved run"; do
  echo "a busy job outlives: $mishap"
  start record -o run --hang-timeout 2 -- mpirun -n 2 ./waits busy
  sleep 0.5
  sh -c "$mishap"
  await grep -q "will not be ended as hung" output
  sleep 3
  touch go
  ends_with 0
done

echo "check says what became of the recording"
start check -o run -- mpirun -n 2 ./waits busy
rm -r run
touch go
ends_with 3
says "doubt: the recording was moved or removed"
