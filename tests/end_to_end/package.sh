#!/usr/bin/env bash
# The Debian package names what it needs, needs no MPI of its own, and works as it is unpacked.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

expect 0 cpack --config "$build/CPackConfig.cmake" -B "$scratch"
expect 0 dpkg-deb --field mpirewind_*.deb Depends
for library in libsimgrid libdw libzstd libopen-trace-format2; do says "$library"; done
! grep -E 'openmpi|mpich|-dev' output || fail "the package depends on too much"

dpkg-deb --extract mpirewind_*.deb root
mpicc.mpich -g "$checkout/traces/examples/halo.c" -o halo
expect 0 root/usr/bin/mpirewind record -o run -- mpirun.mpich -n 2 ./halo
expect 1 root/usr/bin/mpirewind check run
says "halo.c:10 in exchange()"
expect 0 root/usr/bin/mpirewind replay run
