#!/usr/bin/env bash
# The recorder, built with Debian's cross compilers and run under qemu-user: on aarch64, where it has its shortcut for
# call sites and its own unwinder, and on POWER, which stands for all where it has neither.
# shellcheck source=tests/stacks/machines.bash
source "$(dirname "$0")/machines.bash"
install_for cross
begin
programs=$checkout/tests/stacks/programs
headers=$(mpicc.mpich -show | grep -oP -- '-I\S+')

# prepare PROCESSOR EMULATOR FLAG...
prepare() {
  system=$1-linux-gnu
  emulator=("$2" -L "/usr/$system")
  cmake -S "$checkout" -B "$1" -G Ninja -DMPIREWIND_RECORDER_ONLY=ON -DMPIREWIND_WERROR=ON --log-level=WARNING \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER="$system-gcc" -DCMAKE_CXX_COMPILER="$system-g++" -DCMAKE_CXX_FLAGS="${*:3}"
  cmake --build "$1"
  recorder=$PWD/$1/lib/libmpirewind.so
  "$checkout/tests/end_to_end/needs-old-glibc" "$recorder"
  "$system-gcc" -shared -fPIC "$headers" "$programs/lone_mpi.c" -o libmpi.so
}

# Each message's tag is the line from which its helper was called. It leaves how many of the 120 were unwound.
finds_call_sites() {
  echo "call sites on $system with $*"
  "$system-g++" -g "$@" "$headers" -DMPICH_SKIP_MPICXX "$checkout/tests/recording/programs/sites.cpp" \
    -L. -lmpi -Wl,-rpath,"$PWD" -o sites
  rm -rf run
  expect 0 "${emulator[@]}" -E LD_PRELOAD="$recorder" -E MPIREWIND_DIR=run ./sites
  unwound=$(<output)
  expect 0 mpirewind convert run --to text -o -
  # Six stacks of the program's are each seen 20 times, and end in main().
  awk '$1 == "frame" { line[$2, ++depth[$2]] = substr($4, 6); outermost[$2] = $5 }
       $2 == "Send" { site = substr($NF, 2); ++seen[site]; wrong += $0 !~ "tag=" line[site, 2] " " }
       END { for (site in seen) right += seen[site] == 20 && outermost[site] == "function=main"; exit wrong || right != 6 }' \
    output || fail "the call sites are wrong: $(<output)"
}

prepare aarch64 qemu-aarch64 -mbranch-protection=standard
emulator+=(-cpu "max,pauth-impdef=on")
for flags in -O0 -O2 "-O2 -fomit-frame-pointer" "-O2 -mbranch-protection=standard" \
  "-O2 -fomit-frame-pointer -mbranch-protection=pac-ret+leaf+b-key"; do
  read -ra flags <<<"$flags"
  finds_call_sites "${flags[@]}"
  ((unwound < 30)) || fail "the shortcut missed $unwound calls"
done

for flags in -O0 "-O2 -mbranch-protection=standard"; do
  echo "stacks of threads with $flags"
  for source in "$programs/walk_stacks" "$checkout"/traces/recorder/stacks/{code_map,frame_rules,machine_code,memory,unwinder} \
    "$checkout/traces/recorder/system"; do
    echo "#include \"$source.cpp\""
  done >walk.cpp
  # shellcheck disable=SC2086
  "$system-g++" -std=c++20 $flags -I"$checkout" -rdynamic walk.cpp -o walk
  expect 0 "${emulator[@]}" ./walk
  diff - <(sed 's/^_*//' output) <<'END' || fail "the stacks differ"
computes middle outer complete
pause pauses_under_array middle outer complete
pause pauses_under_array middle outer complete
pthread_mutex_lock locks middle outer complete
pthread_mutex_lock locks middle outer complete
syscall calls_leaf waits middle outer complete
calls_leaf waits middle outer complete
END
done

prepare powerpc64le qemu-ppc64le
finds_call_sites -O2
((unwound == 120)) || fail "only $unwound calls were unwound"
