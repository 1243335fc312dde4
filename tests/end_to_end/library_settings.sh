#!/usr/bin/env bash
# The recorder asks the library how it sends, so a threshold follows the layer and the limits that were really in force.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
# shellcheck source=tests/end_to_end/library_settings.bash
source "$checkout/tests/end_to_end/library_settings.bash"
build_with openmpi mpicc.openmpi
build_with mpich mpicc.mpich
openmpi=$(model_of openmpi)
header=$((4096 - $(shm_limit_of "$openmpi")))
export UCX_NET_DEVICES=lo
over_ucx=(env OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any OMPI_MCA_btl=self)

echo "a limit in a file of Open MPI's"
echo 'btl_vader_eager_limit = 8192' >site.conf
foretells "$(in_bytes $((8192 - header + 1))) on $(title_of "$openmpi") shared memory (recorded here)" \
  mpirun -n 2 env OMPI_MCA_mca_base_param_files="$PWD/site.conf" ./exchange.openmpi Send

echo "Open MPI over UCX"
foretells "262,144 B on $(title_of "$openmpi") with UCX shared memory (recorded here)" \
  mpirun -n 2 "${over_ucx[@]}" ./exchange.openmpi Send
expect 0 mpirewind show run --summary
says "setting: MPI_TAG_UB=8388607"

echo "a limit in a file of UCX's"
echo 'UCX_RNDV_THRESH=20000' >ucx.conf
foretells "20,000 B on $(title_of "$(model_of mpich)") shared memory (recorded here)" \
  mpirun.mpich -n 2 env UCX_CONFIG_DIR="$PWD" ./exchange.mpich Send
rm ucx.conf

echo "a log that has dropped its start keeps the answers"
expect 0 mpirewind record -o full --max-size 64KiB -- \
  mpirun -n 1 "$build/tests/recording/loops.openmpi" to_itself 100000
expect "0|3" mpirewind show full --summary
says "the early calls were dropped"
says "setting: MPI_LAYER=ob1"

echo "a program that uses MPI_T"
is_undisturbed mpirun -n 1 ./tool_interface.openmpi
