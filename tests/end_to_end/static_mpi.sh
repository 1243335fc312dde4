#!/usr/bin/env bash
# A program that links MPI and the installed archive statically gives the recording that it gives with both shared.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
sources=$checkout/tests/recording/programs

expect 0 cmake --install "$build" --prefix prefix
archive=("$scratch/prefix/lib/libmpirewind.a" "-Wl,@$scratch/prefix/lib/libmpirewind.options")

# Each source is built as NAME.shared and NAME.static.
build_both() {
  "$1.mpich" -g -w -pthread "${@:3}" -o "$2.shared"
  "$1.mpich" -g -w -pthread "${@:3}" -static-mpi "${archive[@]}" -o "$2.static"
  [[ $(nm "$2.static") == *" T PMPI_Init"* ]] || fail "$2.static does not hold MPI"
}

calls_in() { mpirewind show "$1" | grep -oE 'MPI_\w+\(|[a-zA-Z_]+\.(c|cpp|F90):[0-9]+ in \S+'; }

# same_recording RANKS NAME ARGUMENT...
same_recording() {
  for kind in shared static; do
    rm -rf "$kind"
    expect 0 mpirewind record -o "$kind" -- mpirun.mpich -n "$1" "./$2.$kind" "${@:3}"
  done
  diff <(calls_in shared) <(calls_in static) || fail "the calls of '${*:2}' differ"
  expect 0 mpirewind check static
}

build_both mpicc calls "$sources/calls.c"
same_recording 2 calls datatypes
same_recording 2 calls windows_and_files data

echo "Fortran, whose binding is a shared library in front of the static one, and then static too"
build_both mpif90 bindings -DBINDING=2 "$sources/bindings.F90"
same_recording 2 bindings
mpif90.mpich -g -DBINDING=3 "$sources/bindings.F90" -o bindings.shared
mpif90.mpich -g -DBINDING=3 "$sources/bindings.F90" "${archive[@]}" -l:libmpichfort.a -static-mpi -o bindings.static
same_recording 2 bindings

echo "beside the program's own C++ runtime"
cat >throws.cpp <<'END'
#include <mpi.h>
#include <stdexcept>
#include <string>
struct World {
  World() { MPI_Init(nullptr, nullptr); }
  ~World() { MPI_Finalize(); }
} world;
int main(int count, char**) {
  try {
    throw std::runtime_error(std::to_string(count));
  } catch (const std::exception& error) {
    return MPI_Barrier(MPI_COMM_WORLD) + std::stoi(error.what()) - 1;
  }
}
END
build_both mpicxx throws -DMPICH_SKIP_MPICXX throws.cpp
same_recording 1 throws

echo "without the command, and with the stack of a crash"
build_both mpicc endings "$sources/endings.c"
# The launcher of MPICH 4.2 now and then loses the status of a crash, with or without the recorder.
expect '139|11|255|0' env MPIREWIND_DIR=crashed mpirun.mpich -n 2 ./endings.static segfaults
expect 1 mpirewind check crashed
says "error[crash]"
says "in segfaults()"

echo "the stack of a process that sleeps"
build_both mpicc stacks "$sources/stacks.c"
expect 124 mpirewind record -o asleep --hang-timeout 3 -- mpirun.mpich -n 1 ./stacks.static stand_still
expect 0 mpirewind show asleep --stacks
says "in read_nothing()"

echo "a function that the library lacks"
echo 'int MPI_Init(void*, void*); int main() { return MPI_Init(0, 0); }' >serial.c
cc serial.c "${archive[@]}" -o serial
expect 134 ./serial
says "MPI_Init is called, but"
