#!/usr/bin/env bash
# A program finds the same MPI functions with the recorder as without, and is recorded however it reaches them.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
sources=$checkout/tests/recording/programs
export UCX_NET_DEVICES=lo

same_with_recorder() {
  expect 0 "$@"
  mv output plain
  expect 0 env LD_PRELOAD="$build/lib/libmpirewind.so" MPIREWIND_DIR=unused sh -c 'exec "$@"' - "$@"
  diff plain output || fail "the recorder changes what is found by: $*"
}

records_barriers() {
  rm -rf run
  expect 0 mpirewind record -o run -- "$@"
  expect 0 mpirewind check run --json report.json
  holds '.trace.calls == 5' report.json
}

cc "$sources/symbols.c" -o serial
cc "$sources/plugin_host.c" -o host
same_with_recorder ./serial
says "MPI_Init: 0 0 1 0"

for mpi in openmpi mpich; do
  echo "$mpi"
  launcher=mpirun
  [[ $mpi == openmpi ]] || launcher=mpirun.$mpi
  for linking in "" "-fno-pie -no-pie" "-Wl,-z,now"; do
    # shellcheck disable=SC2086
    "mpicc.$mpi" -Wl,--no-as-needed $linking "$sources/symbols.c" -o linked
    same_with_recorder ./linked
  done
  says "MPI_Init: 1 1 0 0"
  [[ $mpi == openmpi ]] || says "ompi_errhandler_invoke: 0 0 1 0"
  [[ $mpi == mpich ]] || says "MPIR_Err_return_comm: 0 0 1 0"
  "mpicc.$mpi" -Wl,--no-as-needed -shared -fPIC "$sources/symbols.c" -o libsymbols.so
  same_with_recorder ./serial ./libsymbols.so
  says "MPI_Init: 0 0 1 1"

  "mpicc.$mpi" -shared -fPIC "$sources/plugin.c" -o libplugin.so
  records_barriers "$launcher" -n 1 ./host ./libplugin.so
  records_barriers "$launcher" -n 1 ./host ./libplugin.so lazily
  cc -Wl,--no-as-needed,-rpath,"$scratch" "$sources/plugin_host.c" libplugin.so -o linked_host
  records_barriers "$launcher" -n 1 ./linked_host ./libplugin.so
done

echo "a program that is built for gprof"
mpicc.mpich -w -pg -Wl,-z,now -pthread "$sources/loops.c" -o profiled
expect 0 mpirewind record -o profile -- ./profiled to_itself 10
[[ -s gmon.out ]] || fail "the profile is missing"
expect 0 mpirewind check profile --json report.json
holds '.trace.calls == 32' report.json

echo "it asks for nothing that glibc 2.28 lacks"
"$checkout/tests/end_to_end/needs-old-glibc" "$build/lib/libmpirewind.so"
