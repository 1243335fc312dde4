#!/usr/bin/env bash
# confirm and `check --` settle what a trace foretells on the real program.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
mpicc -g "$checkout/tests/end_to_end/programs/order_matters.c" -o app
mpicc.mpich -g "$checkout/traces/examples/halo.c" -o halo

expect 0 mpirewind record -o run -- mpirun -n 3 ./app steal
expect 3 mpirewind check run --json possible.json
witness=$(jq -r '.findings[0].witness' possible.json)
expect 3 mpirewind replay run --witness "$witness" --json replayed.json
holds '.findings[0].kind == "deadlock"' replayed.json
expect 1 mpirewind confirm "$witness" --json confirmed.json -- mpirun -n 3 ./app steal
holds '.findings[0] | .kind == "deadlock" and .evidence == "confirmed"' confirmed.json
expect 0 mpirewind confirm "$witness" -- mpirun -n 3 ./app adapt
says refuted
expect 3 mpirewind confirm "$witness" -- mpirun.mpich -n 1 true
says "neither confirms nor refutes"

# A held job lives until the user is done with it, and no longer.
timeout -k 5 100 mpirewind confirm "$witness" --hold -- mpirun -n 3 ./app steal >held 2>&1 &
holder=$!
until grep -q 'rank 0 in MPI_Recv' held; do kill -0 "$holder" && sleep 0.2; done
pid=$(sed -n 's/.*rank 0 in MPI_Recv: host .*, pid //p' held)
kill -0 "$pid" || fail "the held rank is gone"
kill -TERM "$holder"
wait "$holder" && fail "a held hang is a failure"
! kill -0 "$pid" 2>/dev/null || fail "the held rank was left behind"

mkdir clean
cd clean
expect 0 mpirewind check --json ../adapt.json -- mpirun -n 3 ../app adapt
holds '.findings == [] and .search.refuted == 1' ../adapt.json
[[ -z $(ls) ]] || fail "a pass left $(ls) behind"
cd ..

expect 1 mpirewind check --json branch.json -- mpirun -n 3 ./app branch
holds '.findings[0] | .kind == "deadlock" and .evidence == "confirmed"' branch.json
expect 1 mpirewind check "$(jq -r '.findings[0].recording' branch.json)"
expect 1 mpirewind check --json poll.json -- mpirun -n 3 ./app poll
holds '.findings[0] | .kind == "crash" and .evidence == "confirmed"' poll.json
expect 1 mpirewind check --json serve.json -- mpirun -n 3 ./app serve
holds '.findings[0] | .kind == "deadlock" and .evidence == "confirmed"' serve.json
expect 0 mpirewind check -- mpirun -n 3 ./app drain
expect 1 mpirewind check --json halo.json -- mpirun.mpich -n 2 ./halo
holds ".findings[0] | .evidence == \"confirmed\" and .threshold_bytes == $(shm_limit_of "$(model_of mpich)") + 1" halo.json

# A job that hangs by itself is ended with no timeout, and one that proves nothing never passes.
expect 1 mpirewind check --json hung.json -- mpirun.mpich -n 2 ./halo 100000
holds '.findings[0].evidence == "observed" and (.search.reruns // 0) == 0' hung.json

# Reports are passed on, and arguments may be passwords.
mkdir private
cd private
TOKEN=very-secret expect 3 mpirewind check --reruns 0 --json r.json --junit r.xml --sarif r.sarif --html r.html \
  --perfetto r.perfetto --write-suppressions r.supp -- mpirun -x KEY=very-secret -n 3 ../app steal --password=very-secret
says "-- LAUNCHER ARGS..."
grep -q '<testsuite name="mpirewind app"' r.xml || fail "the suite is not named after the program"
! grep -r very-secret . ../output || fail "an argument or the environment was kept"
cd ..

expect 3 mpirewind check -- true
expect 3 mpirewind check --reruns 0 -- sh -c 'mpirun -n 3 ./app branch; exit 7'
