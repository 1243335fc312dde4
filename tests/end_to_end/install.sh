#!/usr/bin/env bash
# Installed, moved and far from the checkout, mpirewind records and checks a real program and serves find_package.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
PATH=${PATH#"$build/bin:"}

expect 0 cmake --install "$build" --prefix "$scratch/first"
mv first "moved tree"
prefix="$scratch/moved tree"
for file in share/man/man1/mpirewind.1 share/bash-completion/completions/mpirewind share/doc/mpirewind/README.md; do
  [[ -s $prefix/$file ]] || fail "$file is not installed"
done

mkdir user
cp "$prefix/share/doc/mpirewind/traces/examples/halo.c" user/
mpicc -g user/halo.c -o halo
ln -s "$prefix/bin/mpirewind" linked
expect 0 ./linked record -o run -- mpirun -n 2 ./halo
expect 1 ./linked check run
says "halo.c:10 in exchange()"
expect 0 ./linked replay run
says "of simulated time"
# A linker drops a library that nothing names, and a replay then takes longer.
expect 0 env LD_BIND_NOW=1 LD_DEBUG=bindings ./linked --version
grep -q "libstdc++.* to .*libmimalloc.*\`malloc'" output || fail "malloc is not mimalloc's"

echo 'deadlock call=MPI_Send function=exchange' >user/known.supp
cat >user/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(MPI REQUIRED)
find_package(mpirewind 0.1 REQUIRED)
add_executable(halo halo.c)
target_link_libraries(halo MPI::MPI_C)
enable_testing()
mpirewind_add_test(NAME unsafe PROCESSES 2 COMMAND halo 16)
mpirewind_add_test(NAME known PROCESSES 2 COMMAND halo 16 SUPPRESSIONS known.supp)
END
expect 0 cmake -S user -B user/build -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_PREFIX_PATH="$prefix" \
  -DMPI_C_COMPILER="$(command -v mpicc)" -DMPIEXEC_EXECUTABLE="$(command -v mpirun)"
expect 0 cmake --build user/build
expect 8 ctest --test-dir user/build --tests-regex unsafe --output-on-failure
says "error[deadlock]"
[[ $(xmllint --xpath 'string(/testsuites/@failures)' user/build/mpirewind-reports/unsafe.xml) == 1 ]] ||
  fail "the JUnit report shows no failure"
expect 0 ctest --test-dir user/build --tests-regex known --output-on-failure
