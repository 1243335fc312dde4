#!/usr/bin/env bash
# The recorder, as it was built here, in real MPI programs that run on the glibc 2.28 of RHEL 8. That and an MPICH that
# runs on it come from conda-forge, through micromamba.
# shellcheck source=tests/stacks/machines.bash
source "$(dirname "$0")/machines.bash"
install_for build
begin

micromamba create --yes --quiet --prefix "$scratch/old" --override-channels --channel conda-forge \
  "sysroot_linux-64=2.28" "mpich=5" >/dev/null
sysroot=$scratch/old/x86_64-conda-linux-gnu/sysroot
old_system=(-static-libgcc -B"$sysroot/usr/lib64" --sysroot="$sysroot" -L"$sysroot/lib64" -L"$sysroot/usr/lib64"
  "-Wl,--disable-new-dtags,-rpath,$sysroot/lib64:$scratch/old/lib,--dynamic-linker,$sysroot/lib64/ld-2.28.so")
export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo
launcher=("$scratch/old/bin/mpiexec" -launcher fork -hosts 127.0.0.1 -iface lo)

echo "a program without threads or MPI, as a shell is"
cat >version.c <<'END'
#include <gnu/libc-version.h>
#include <stdio.h>
int main(void) { return puts(gnu_get_libc_version()) < 0; }
END
cc "${old_system[@]}" version.c -o version
expect 0 env LD_BIND_NOW=1 LD_PRELOAD="$build/lib/libmpirewind.so" ./version
[[ $(<output) == 2.28 ]] || fail "$(<output)"

for source in traces/examples/halo.c tests/recording/programs/{endings,stacks}.c; do
  cc -g -w -pthread "${old_system[@]}" -Iold/include "$checkout/$source" old/lib/libmpi.so -o "$(basename "$source" .c)"
done

echo "call sites"
expect 0 mpirewind record -o run -- "${launcher[@]}" -n 2 ./halo
expect 1 mpirewind check run
says "halo.c:10 in exchange()"
says "called from halo.c:27 in main()"

echo "the stack of a crash"
expect '11|139|255' mpirewind record -o crashed -- "${launcher[@]}" -n 2 ./endings segfaults
expect 1 mpirewind check crashed
says "in segfaults()"

echo "the stacks of threads that sleep"
expect 124 mpirewind record -o asleep --hang-timeout 5 -- "${launcher[@]}" -n 3 ./stacks stand_still
expect 0 mpirewind show asleep --stacks
for function in read_nothing pause_under_array await_lock; do says "in $function()"; done

echo "the static archive"
cc -g "${old_system[@]}" -Iold/include "$checkout/traces/examples/halo.c" "$build/lib/libmpirewind.a" \
  "-Wl,@$build/lib/libmpirewind.options,--no-as-needed" old/lib/libmpi.so -o linked
expect 0 env MPIREWIND_DIR=alone "${launcher[@]}" -n 2 ./linked
expect 1 mpirewind check alone
says "halo.c:10 in exchange()"
