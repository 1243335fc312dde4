#!/usr/bin/env bash
# calibrate finds the limits of both libraries to the byte, and its file is a model that replay takes.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

expect 0 mpirewind calibrate -o mpich.toml -- mpirun.mpich -n 2
limit=$(grep -m 1 -oP 'shared memory.*eager up to \K[0-9,]+' output | tr -d ,)
says 'up to 268,435,455'
says 'up to 2,046'
for mpi in openmpi mpich; do "mpicc.$mpi" "$checkout/tests/end_to_end/programs/leaves_early.c" -o $mpi; done
# is_real_limit BYTES LAUNCHER... PROGRAM
is_real_limit() {
  expect 0 "${@:2}" Send "$1" Send $(($1 + 1))
  says "Send $1 pass"
  says "Send $(($1 + 1)) fail"
}
is_real_limit "$limit" mpirun.mpich -n 2 ./mpich

# Not the default of 4,096, so that the result cannot have come from the built-in model.
expect 0 mpirewind calibrate -o 'my model.toml' -- mpirun --mca btl_vader_eager_limit 6000 -n 2
header=$((4096 - $(shm_limit_of "$(model_of openmpi)")))
limit=$((6000 - header))
says "eager up to $(in_bytes $limit)"
says "eager up to $(in_bytes $((1024 - header)))"
says 'up to 65,532'
is_real_limit $limit mpirun --mca btl_vader_eager_limit 6000 -n 2 ./openmpi
echo '0-1: Send to=next; Recv from=prev' >exchange.trace
expect 1 mpirewind sweep exchange.trace --vary size=5000,7000 --library 'my model.toml'
says "from pass to fail at size $(in_bytes $((limit + 1)))"

expect 2 mpirewind calibrate -o one.toml -- mpirun -n 1
says 'the probe ran as one rank'
expect 2 mpirewind calibrate -o one.toml --compiler no-such-compiler -- mpirun -n 2
says "cannot run 'no-such-compiler'"
expect 2 mpirewind calibrate -o one.toml -- no-such-launcher
says "cannot run 'no-such-launcher'"
[[ ! -e one.toml && -z $(find . -name '.mpirewind-probe-*') ]] || fail 'a failed calibration left something behind'
