#!/usr/bin/env bash
# status follows a job through its states, says `hung` only on proof, and leaves the job alone.
# shellcheck source=tests/end_to_end/waiting_job.bash
source "$(dirname "$0")/waiting_job.bash"
trap 'kill "${job:-}" 2>/dev/null && wait; cd / && rm -rf "$scratch"' EXIT

# shows FILTER: of one look at the job, whose text is left in the file `seen`.
shows() {
  local status=0
  mpirewind status run --json status.json >seen 2>&1 || status=$?
  holds "(.state == \"hung\") == ($status == 1) and $status < 2" status.json
  jq --exit-status "$1" status.json >/dev/null
}

echo "a long run moves, hangs, and ends"
start record -o run -- mpirun -n 3 ./waits parts
await shows '.state == "moving" and .step.count > 50000'
holds '.step.call == "MPI_Allreduce" and .step.seconds_each > 0' status.json
holds '[.groups[].processes[].rank] | sort == ["0", "1", "2"]' status.json
touch go
await shows '.state == "hung"'
holds '[.groups[] | [.processes[].rank, .threads[0].call]] == [["1", "MPI_Recv"], ["0", "2", "MPI_Barrier"]]' status.json
pid=$(jq '.groups[0].processes[0].pid' status.json)
[[ $(<"/proc/$pid/comm") == waits ]] || fail "$pid is no rank"
expect 1 mpirewind status run --watch
says "rank 1 (pid $pid on $(hostname))"
says "in MPI_Recv  waits.c:"
kill -TERM "$job"
ends_with "1|143"
await shows '.state == "ended"'

echo "a job that only looks hung is quiet, and shows its threads"
start record -o run -- mpirun -n 2 ./waits thread
await shows '.state == "quiet" and .cause != null and any(.groups[].threads[].stack[]; .function == "send_late")'
mpirewind status run --watch >watched &
watcher=$!
touch go
ends_with 0
wait $watcher
grep -q "^ended: " watched || fail "the watch did not see the end:"$'\n'"$(<watched)"
expect 0 mpirewind status run --json -
holds '.state == "ended" and [.groups[].state] == ["exited"]' output

echo "a suspended job does not move"
start record -o run -- mpirun -n 2 ./waits busy
await shows '.state == "moving"'
mapfile -t pids < <(jq '.groups[].processes[].pid' status.json)
kill -STOP "${pids[@]}"
await shows '.state == "quiet" and .quiet_seconds > 3'
kill -CONT "${pids[@]}"
grep -q suspended seen || fail "no word of it in:"$'\n'"$(<seen)"
touch go
ends_with 0

echo "earlier recordings, and bad input"
expect 0 mpirewind status "$checkout/tests/fixtures/release-0.1.0/hung-run"
says "ended: "
expect 2 mpirewind status nowhere
says "'nowhere' does not exist"
expect 2 mpirewind status "$checkout/tests/fixtures/native-2.trace"
says "is no folder of a recording"
mkdir empty
expect 2 mpirewind status empty
says "holds no recording"
expect 2 mpirewind status run --json run/lines
