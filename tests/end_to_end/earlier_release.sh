#!/usr/bin/env bash
# What release 0.1.0 (commit d539cb6) wrote opens whole, and gets the verdict that it got then. That build made every
# fixture here but the two fault files, which are typed as its manual has them. A listing is its `show --stacks`.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
cp -r "$checkout/tests/fixtures/release-0.1.0/." .

# reports STATUS FILTER ARGUMENT...
reports() {
  expect "$1" mpirewind "${@:3}" --json report.json
  holds "$2" report.json
}
finds() { echo "[.findings[].kind] == [\"$1\"]"; }

echo "recordings, native files and text traces"
for trace in race-run hung-run mixed.trace mixed.txt; do
  expect 0 mpirewind show $trace --stacks
  diff "${trace%.*}.listing" output || fail "$trace does not hold what it did"
done
reports 3 "$(finds deadlock) and .findings[0].evidence == \"possible\"" check race-run
reports 1 "$(finds deadlock) and .findings[0].evidence == \"observed\"" check hung-run
for trace in mixed.trace mixed.txt; do reports 0 '.findings == [] and .trace.calls == 50' check $trace; done

echo "witnesses of an order, of a size under a model file, and of a fault"
reports 3 "$(finds deadlock)" replay race-run --witness race.witness
says 'race.c:11'
# The plan names its call by an address too, which another compiler moves.
mpicc -g "$checkout/traces/examples/race.c" -o race
sed 's/offset=[0-9]*/offset=0/' race.witness >moved.witness
expect 1 mpirewind confirm moved.witness --json confirmed.json -- mpirun -n 3 ./race
holds '.findings[0].evidence == "confirmed"' confirmed.json
reports 1 "$(finds deadlock) and .replay.library == \"Open MPI 4.1 (calibrated)\"" replay ring.trace --witness size.witness
reports 1 "$(finds stall) and .replay.faults[0].fired" replay ring.trace --witness fault.witness

echo "models, from calibrate and from the models command"
# The messages have 64 B. Open MPI buffers up to 4,040 B, and MPICH up to 8,255 B.
reports 0 '.replay.fabric | endswith("with measured times")' replay ring.trace --library calibrated.toml --scale-messages 63
reports 1 "$(finds deadlock)" replay ring.trace --library calibrated.toml --scale-messages 64
reports 0 '.replay.library == "MPICH 4.0"' replay ring.trace --library library.toml --scale-messages 128
reports 1 "$(finds deadlock)" replay ring.trace --library library.toml --scale-messages 129
reports 0 '.replay.fabric == "100 Gbit/s InfiniBand fat tree"' replay ring.trace --fabric fabric.toml --ranks-per-node 1

echo "fault files"
reports 1 "$(finds crash) and .replay.course == \"aborts\"" replay ring.trace --faults faults.toml
reports 1 "$(finds stall) and [.replay.faults[].fired] == [true, true]" replay ring.trace --faults lines.faults --ranks-per-node 1
