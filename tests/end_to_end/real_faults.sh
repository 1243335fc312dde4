#!/usr/bin/env bash
# Each kind of fault strikes the real program, and each command that runs one takes faults.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
# shellcheck source=tests/end_to_end/real_faults.bash
source "$checkout/tests/end_to_end/real_faults.bash"
programs=$checkout/tests/end_to_end/programs
mpicc -g "$programs/error_paths.c" -o app.openmpi
mpicc.mpich -g -w "$programs/error_paths.c" -o app
openmpi=(mpirun -n 2 ./app.openmpi)
job=(mpirun.mpich -n 2 ./app)
fault=error:rank=1,in=MPI_Send,nth=3

errors_reach_their_handlers "${openmpi[@]}"
errors_reach_their_handlers "${job[@]}"
error_paths_are_judged "${openmpi[@]}"
error_paths_are_judged "${job[@]}"
for scene in retries aborts exits asserts reports handler-aborts; do
  expect 0 mpirewind check --fault $fault -- "${job[@]}" $scene
done
expect 1 mpirewind check --fault $fault -- "${job[@]}" frees-twice
says "died of SIGABRT"

echo "Fortran and Python"
mpif90 -g "$programs/error_paths.F90" -o fortran.openmpi
mpif90.mpich -g -DF08 "$programs/error_paths.F90" -o fortran
expect 0 mpirewind check --fault error:rank=1,in=Send,class=no_mem -- mpirun -n 2 ./fortran.openmpi
says "no memory"
expect 0 mpirewind check --fault error:rank=1,in=Send,class=no_mem -- mpirun.mpich -n 2 ./fortran
says "no memory"
expect 0 mpirewind check --fault error:rank=0,class=no_mem,in=Mprobe \
  -- mpirun -n 2 /usr/bin/python3 "$programs/error_paths.py" again
says "no memory"

echo "spawn and connect"
expect 0 mpirewind check --fault fail-spawn -- "${job[@]}" spawns
says "rank 1 goes on alone"
expect 0 mpirewind check --fault fail-connect -- "${job[@]}" connects
says "rank 0 goes on alone"

echo "faults that take time, which is no hang"
for late in pause:rank=1,in=MPI_Send,for=4s slow:rank=1,factor=10 delay-message:from=1,to=0,tag=5,for=500ms; do
  expect 0 mpirewind check --hang-timeout 3 --fault $late -- "${job[@]}" timed
  (($(sed -n 's/^took //p' output) >= 450)) || fail "$late did not hold the message up"
done
expect 1 mpirewind check --fault pause:rank=1,in=MPI_Send,nth=2 --json paused.json -- "${job[@]}" retries
holds '[.findings[] | [.kind, .blame, .culprits]] == [["stall", "fault", ["1"]]]' paused.json

echo "a fault that never strikes, or that cannot"
expect 3 mpirewind check --fault error:rank=1,in=MPI_Send,nth=6 -- "${job[@]}" retries
says "never struck"
expect 0 mpirewind record -o spared --fault delay-message:tag=6,for=1s -- "${job[@]}" timed
says "never struck"
expect 3 mpirewind check spared
expect 2 mpirewind record -o refused --fault link-down:node=1 -- "${job[@]}" retries
[[ ! -e refused ]] || fail "a job was started without its fault"

echo "a recording keeps its faults"
expect 7 mpirewind record -o struck --fault $fault -- "${job[@]}" aborts
expect 0 mpirewind convert struck -o struck.trace
expect 0 mpirewind check struck.trace --json kept.json
holds ".findings[0].fault == \"$fault\"" kept.json
expect 7 mpirewind rerun struck -- "${job[@]}" aborts
says "injected again"
expect 0 mpirewind record -o plain -- "${job[@]}" aborts
expect 7 mpirewind rerun plain --fault $fault -- "${job[@]}" aborts
says "runs free"
expect 3 mpirewind rerun plain --fault error:rank=1,in=MPI_Bcast -- "${job[@]}" aborts

echo "witnesses"
expect 3 mpirewind check plain --fault $fault --json open.json
witness=$(jq -r '.findings[0].witness' open.json)
expect 1 mpirewind confirm "$witness" -- "${job[@]}" gives-up
expect 0 mpirewind confirm "$witness" -- "${job[@]}" retries
says refuted
expect 3 mpirewind confirm "$witness" -- "${job[@]}" timed
expect 1 mpirewind check plain --fault crash:rank=1,cycle=3 --json killed.json
expect 1 mpirewind confirm "$(jq -r '.findings[0].witness' killed.json)" --json confirmed.json -- "${job[@]}" retries
holds '.findings[0] | .kind == "crash" and .evidence == "confirmed" and .blame == "fault"' confirmed.json

echo "each call site"
expect 1 mpirewind check --fault error:rank=any --json sites.json -- "${job[@]}" careless
says "it finished in 8 runs"
says "it failed in 1 run: MPI_Bcast"
holds '[.findings[] | [.evidence, .blame]] == [["confirmed", "application"]]' sites.json
expect 3 mpirewind check --fault error:rank=any --reruns 1 -- "${job[@]}" careful
says "8 runs with a fault were not made"
