#!/usr/bin/env bash
# The recorder builds where CMake can find no package, and what it records is checked elsewhere.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

expect 0 cmake -S "$checkout" -B alone -G Ninja -DMPIREWIND_RECORDER_ONLY=ON \
  -DCMAKE_DISABLE_FIND_PACKAGE_{PkgConfig,fmt,Boost,CLI11,nlohmann_json,GTest}=ON
expect 0 cmake --build alone
expect 0 cmake --install alone --prefix cluster

mpicc -g "$checkout/traces/examples/halo.c" -o halo
expect 0 mpirun -n 2 env LD_PRELOAD="$scratch/cluster/lib/libmpirewind.so" MPIREWIND_DIR=run ./halo
expect 1 mpirewind check run
says "halo.c:10 in exchange()"
