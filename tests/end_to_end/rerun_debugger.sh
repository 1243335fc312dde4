#!/usr/bin/env bash
# The command that a finding prints stops its culprit, and gdb shows the user's frame there.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
backtrace='gdb -nx -batch -iex "set debuginfod enabled off" -ex bt'

# debugs REPORT ARGS...: runs the first finding's command through a shell, with these in place of "-- LAUNCHER ARGS...".
debugs() {
  local command
  command=$(jq -r '.findings[0].rerun' "$1")
  expect 0 bash -c "${command% -- LAUNCHER ARGS...} \"\$@\"" bash "${@:2}"
}

for mpi in "mpicc mpirun" "mpicc.mpich mpirun.mpich"; do
  read -r compiler launcher <<<"$mpi"
  "$compiler" -g -O2 "$checkout/traces/examples/halo.c" -o halo
  trace="it's \$(a) $launcher run"
  expect 124 mpirewind record -o "$trace" --hang-timeout 2 -- "$launcher" -n 2 ./halo 100000
  expect 1 mpirewind check "$trace" --json hung.json
  says "debug it: $(jq -r '.findings[0].rerun' hung.json)"
  holds '.findings[0] | .evidence == "observed" and .stop.call == "0:2"' hung.json
  "$compiler" -g -O0 "$checkout/traces/examples/halo.c" -o halo
  debugs hung.json --debugger "$backtrace -ex 'frame function main' -ex 'print rank' -p" -- "$launcher" -n 2 ./halo 100000
  says "rank 0 is stopped before call 0:2, MPI_Send"
  grep -q ' in exchange (.*halo.c:10$' output || fail "gdb does not show the user's frame:"$'\n'"$(<output)"
  says "\$1 = 0"
  pid=$(sed -n 's/.*is stopped before.*, pid //p' output)
  ! kill -0 "$pid" 2>/dev/null || fail "the stopped rank outlived the debugger"
done

# A foreseen failure needs its witness, here after a rebuild.
mpicc -g -O2 "$checkout/traces/examples/race.c" -o race
expect 0 mpirewind record -o race-run -- mpirun -n 3 ./race
expect 3 mpirewind check race-run --json race.json
mpicc -g -O0 "$checkout/traces/examples/race.c" -o race
debugs race.json -o forced --debugger "$backtrace -p" -- mpirun -n 3 ./race
grep -q ' in main (.*race.c:' output || fail "gdb does not show the user's frame:"$'\n'"$(<output)"
expect 0 mpirewind show forced --ranks 0
says "-> source=2"

# Without --debugger the process waits. A debugger that only looks leaves it there, and one that continues frees it.
mpicc -g "$checkout/tests/end_to_end/programs/arrivals.c" -o app
timeout -k 5 100 mpirewind record -o run -- mpirun -n 3 ./app 1 >recorded
poll=$(mpirewind show run --ranks 0 | awk '/MPI_Iprobe/ && !found++ { print $1 }')
: >told
timeout -k 5 200 mpirewind rerun run --stop-at "0:$poll" -o held -- mpirun -n 3 ./app 1 >repeated 2>told </dev/null &
holder=$!
until grep -q 'Attach with' told; do kill -0 "$holder" && sleep 0.2; done
pid=$(sed -n 's/.*Attach with: gdb -p //p' told)
until mpirewind show held --ranks 1 --last 1 | grep -q 'MPI_Barrier.*never returned'; do kill -0 "$holder" && sleep 0.2; done
for _ in 1 2; do
  expect 0 bash -c "$backtrace -p $pid"
  says " in by_probe ("
done
expect 0 bash -c "$backtrace -ex 'break by_index' -ex continue -p $pid"
says "Breakpoint 1, by_index"
wait "$holder" || fail "status $? after the debugger:"$'\n'"$(<told)"
diff recorded repeated || fail "the stop changed the output"

expect 5 mpirewind rerun run --stop-at 1:1 --debugger "sh -c 'exit 5'" -- mpirun -n 3 ./app 1
says "rank 1 is stopped at the end of call 1:1, MPI_Init"
expect 3 mpirewind rerun run --stop-at 0:4 --debugger false -- mpirun -n 2 ./app 1
says "nothing was stopped"
