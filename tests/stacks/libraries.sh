#!/usr/bin/env bash
# Records on Open MPI 5 and MPICH 5, which micromamba installs from conda-forge into MPIREWIND_STACKS.
binary=$(realpath "${1:?usage: $0 MPIREWIND}")
stacks=$(realpath -m "${MPIREWIND_STACKS:-${XDG_CACHE_HOME:-$HOME/.cache}/mpirewind-stacks}")
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/../end_to_end/common.bash" "$(dirname "$binary")/.."
# shellcheck source=tests/end_to_end/library_settings.bash
source "$checkout/tests/end_to_end/library_settings.bash"

for stack in openmpi mpich; do
  [[ -x $stacks/${stack}5/bin/mpicc ]] ||
    micromamba create -qy -p "$stacks/${stack}5" --override-channels -c conda-forge "$stack=5.0"
done
export OMPI_CC=gcc MPICH_CC=gcc UCX_NET_DEVICES=lo FI_PROVIDER=tcp FI_TCP_IFACE=lo
openmpi_cc=("$stacks/openmpi5/bin/mpicc" "-Wl,-rpath,$stacks/openmpi5/lib")
mpich_cc=("$stacks/mpich5/bin/mpicc" "-Wl,-rpath,$stacks/mpich5/lib")
abi_cc=("$stacks/mpich5/bin/mpicc_abi" "-Wl,-rpath,$stacks/mpich5/lib")
openmpi=("$stacks/openmpi5/bin/mpirun" --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1
  --mca btl_tcp_if_include lo)
ob1=("${openmpi[@]}" --mca pml ob1 --mca btl "self,sm,tcp")
ucx=("${openmpi[@]}" --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self)
mpich=("$stacks/mpich5/bin/mpirun" -launcher fork -hosts 127.0.0.1 -iface lo)
ofi=("${mpich[@]}" -genv MPIR_CVAR_CH4_NETMOD ofi)
build_with openmpi "${openmpi_cc[@]}"
build_with mpich "${mpich_cc[@]}"
build_with abi "${abi_cc[@]}"

# is_exact 'BYTES on LIBRARY TRANSPORT' LAUNCHER... PROGRAM CALL
is_exact() {
  local bytes=${1%% *}
  echo "$1"
  foretells "$1 (recorded here)" "${@:2}"
  turns_at "${bytes//,/}" "${@:2}"
}

echo 'btl_sm_eager_limit = 8192' >site.conf
is_exact '4,017 B on Open MPI 5.0 shared memory' "${ob1[@]}" -n 2 ./exchange.openmpi Send
is_exact '8,113 B on Open MPI 5.0 shared memory' "${ob1[@]}" -n 2 \
  env OMPI_MCA_mca_base_param_files="$PWD/site.conf" ./exchange.openmpi Send
is_exact '65,457 B on Open MPI 5.0 TCP' "${openmpi[@]}" --mca pml ob1 --mca btl self,tcp -n 2 ./exchange.openmpi Send
is_exact '262,144 B on Open MPI 5.0 with UCX shared memory' "${ucx[@]}" -n 2 ./exchange.openmpi Send
UCX_RNDV_THRESH=intra:20000,inter:30000 \
  is_exact '20,000 B on Open MPI 5.0 with UCX shared memory' "${ucx[@]}" -n 2 ./exchange.openmpi Isend
is_exact '8,113 B on MPICH 5.0 shared memory' "${ofi[@]}" -n 2 ./exchange.abi Send
MPICH_CH4_SHM_POSIX_IQUEUE_CELL_SIZE=4096 \
  is_exact '4,017 B on MPICH 5.0 with UCX shared memory' "${mpich[@]}" -n 2 ./exchange.mpich Send

echo "a limit that UCX works out for itself is not said to be the recorded one"
foretells '6,031 B on Open MPI 5.0 with UCX shared memory' "${ucx[@]}" -n 2 ./exchange.openmpi Isend

echo "programs that use MPI_T"
is_undisturbed "${ob1[@]}" -n 1 ./tool_interface.openmpi
is_undisturbed "${ofi[@]}" -n 1 ./tool_interface.mpich
is_undisturbed "${ofi[@]}" -n 1 ./tool_interface.abi

echo "the standard ABI gives the trace that MPICH's own gives"
programs=$checkout/tests/recording/programs
"${mpich_cc[@]}" -g -w -pthread "$programs/calls.c" -o calls.mpich
"${abi_cc[@]}" -g -w -pthread "$programs/calls.c" -o calls.abi
# Without times, places in the binary, the constants that members must merely agree on, and MPI_BSEND_OVERHEAD.
essence() {
  sed -E '/^(frame|setting) |: process /d; s/ (usage|after|took|agreed|repeats)=[^ ]*//g; s/ -> @/ @/
    /Buffer_attach/s/ size=[^ ]*//' "$1"
}
for scene in messages collectives communicators datatypes windows_and_files same_words newer_calls rejected agreements \
  restarts; do
  for abi in mpich abi; do
    rm -rf run file
    expect 0 mpirewind record -o run -- "${ofi[@]}" -n 2 ./calls.$abi $scene file
    expect 0 mpirewind convert run --to text -o $abi.$scene.txt
  done
  grep -q '^setting MPI_ABI_VERSION 1' abi.$scene.txt || fail "the standard ABI was not recognised"
  diff <(essence mpich.$scene.txt) <(essence abi.$scene.txt) || fail "the two ABIs differ in $scene"
done

echo "an error that ends the job is read in the standard's numbers"
"${abi_cc[@]}" -g -w "$programs/endings.c" -o endings.abi
expect 1 mpirewind check -o rejected -- "${ofi[@]}" -n 2 ./endings.abi passes_bad_rank
says MPI_ERR_RANK

echo "a race is confirmed under the standard ABI"
"${abi_cc[@]}" -g "$checkout/tests/end_to_end/programs/order_matters.c" -o order_matters.abi
expect 1 mpirewind check --json race.json -- "${ofi[@]}" -n 3 ./order_matters.abi steal
holds '.findings[0] | .kind == "deadlock" and (.evidence == "confirmed" or .evidence == "observed")' race.json

echo "injected errors, on both libraries and under the standard ABI"
# shellcheck source=tests/end_to_end/real_faults.bash
source "$checkout/tests/end_to_end/real_faults.bash"
"${openmpi_cc[@]}" -g -w "$checkout/tests/end_to_end/programs/error_paths.c" -o error_paths.openmpi
"${mpich_cc[@]}" -g -w "$checkout/tests/end_to_end/programs/error_paths.c" -o error_paths.mpich
"${abi_cc[@]}" -g -w "$checkout/tests/end_to_end/programs/error_paths.c" -o error_paths.abi
for test in errors_reach_their_handlers error_paths_are_judged; do
  $test "${ob1[@]}" -n 2 ./error_paths.openmpi
  $test "${ofi[@]}" -n 2 ./error_paths.mpich
  $test "${ofi[@]}" -n 2 ./error_paths.abi
done

echo "Open MPI 5: children and grandchildren"
"${openmpi_cc[@]}" -g "$programs/dynamic.c" -o dynamic
expect 0 mpirewind record -o family -- "${ob1[@]}" -n 1 ./dynamic family
expect 0 mpirewind check family --json family.json
holds '.trace.processes == 5 and .findings == []' family.json

echo "Open MPI 5: a parent and its child on a host that gets no environment"
by_shell=("${ob1[@]}" --prtemca plm_ssh_agent "$checkout/tests/end_to_end/bin/remote-shell")
expect 0 mpirewind record -o remote -- "${by_shell[@]}" --host 127.0.0.2:2 -x OMPI_CC -n 1 "$PWD/dynamic" one_child
expect 0 mpirewind check remote --json remote.json
holds '.trace.processes == 2 and .findings == []' remote.json

echo "a job runs although one daemon starts another, and keeps an LD_PRELOAD of the user's"
expect 0 mpirewind record -o tree -- "${by_shell[@]}" --prtemca rml_base_radix 1 \
  --host 127.0.0.2,127.0.0.3 --mca mca_base_env_list LD_PRELOAD=libm.so.6 -n 2 printenv LD_PRELOAD
[[ $(grep -cx libm.so.6 output) == 2 ]] || fail "not both ranks ran as asked:"$'\n'"$(<output)"
