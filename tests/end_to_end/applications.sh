#!/usr/bin/env bash
# Debian's applications give the same results recorded and rerun as unrecorded, and every call of theirs is modelled.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
export OMP_NUM_THREADS=1

# compare NAME PATTERN CALLS COMMAND...: the lines that match the pattern are its results.
compare() {
  local name=$1 pattern=$2 calls=$3 plain
  shift 3
  expect 0 mpirun -n 2 "$@"
  plain=$(grep -E "$pattern" output) || fail "$name printed no result:"$'\n'"$(<output)"
  expect 0 mpirewind record -o "$name" -- mpirun -n 2 "$@"
  [[ $plain == "$(grep -E "$pattern" output)" ]] || fail "$name gave other results when recorded"
  expect 0 mpirewind rerun "$name" -- mpirun -n 2 "$@"
  [[ $plain == "$(grep -E "$pattern" output)" ]] || fail "$name gave other results when rerun"
  expect 0 mpirewind replay "$name" --json report.json
  holds ".trace.unsupported == [] and .trace.calls >= $calls" report.json
}

cat >melt.in <<'END'
lattice fcc 0.8442
region box block 0 5 0 5 0 5
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
thermo 20
run 60
END
compare lammps '^ +[0-9]+ +[0-9.]+ +-[0-9]' 1000 lmp -in melt.in -log none
compare mpi4py '^total' 10 /usr/bin/python3 "$checkout/tests/recording/programs/objects.py"
compare netpipe 'Integrity check' 100 sh -c 'NPopenmpi -i -n 5 -u 4096 -o /dev/null 2>&1'
