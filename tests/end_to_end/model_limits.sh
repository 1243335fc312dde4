#!/usr/bin/env bash
# A sweep finds each size at which a model starts or stops waiting for a late rank. The real library must do the same,
# one byte below that size and at it.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

data='count=1 type=unsigned_char'
echo "0: Send to=1 $data; Ssend to=1 tag=1 bytes=0; 1: Recv from=0 tag=1; Recv from=0 $data" >Send.trace
echo "0: Bcast root=0 $data; Ssend to=1 bytes=0; 1: Recv from=0; Bcast root=0 $data" >Bcast.trace
echo "0: Reduce root=1 $data; Ssend to=1 bytes=0; 1: Recv from=0; Reduce root=1 $data" >Reduce.trace

# agrees LIBRARY RANKS-PER-NODE LAUNCHER...
agrees() {
  local operation cases
  for operation in Send Bcast Reduce; do
    expect 1 mpirewind sweep $operation.trace --vary size=1..1MB --library "$1" --ranks-per-node "$2" --json sweep.json
    holds '.boundaries | length > 0' sweep.json
    jq -r ".boundaries[] | \"$operation \(.from - 1) \(.below)\n$operation \(.from) \(.above)\"" sweep.json
  done >modelled
  read -r -a cases < <(cut -d ' ' -f 1,2 modelled | xargs)
  expect 0 "${@:3}" "${cases[@]}"
  diff modelled output || fail "the model $1 (<) and the real library (>) differ"
  cat modelled
}

for mpi in openmpi mpich; do "mpicc.$mpi" "$checkout/tests/end_to_end/programs/leaves_early.c" -o $mpi; done
agrees "$(model_of openmpi)" 2 mpirun -n 2 ./openmpi
agrees "$(model_of openmpi)" 1 mpirun -n 2 env OMPI_MCA_btl=self,tcp ./openmpi
mpich=$(model_of mpich)
# Later releases come with a UCX whose own threshold depends on the processor.
[[ $mpich == mpich-4.0 ]] || export UCX_RNDV_THRESH=$(($(shm_limit_of "$mpich") + 1))
agrees "$mpich" 2 mpirun.mpich -n 2 ./mpich
