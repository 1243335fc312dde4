#!/usr/bin/env bash
# An extrapolated trace has the calls of the real run, and knows where it comes from in every format.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
mpicc -g "$checkout/tests/end_to_end/programs/patterns.c" -o app

for ranks in 4 7 10 13; do
  expect 0 mpirewind record -o "run$ranks" -- mpirun -n "$ranks" ./app ring,tree,butterfly,fan 101
done
expect 0 mpirewind extrapolate run10 run4 run7 --sizes 101,101,101 --ranks 13 -o foreseen
expect 0 mpirewind diff run13 foreseen
expect 0 mpirewind convert foreseen --to text -o foreseen.txt
expect 0 mpirewind check foreseen.txt
says "extrapolated to 13 ranks at size 101 from recordings of 4, 7 and 10 ranks"
expect 2 mpirewind rerun foreseen -- mpirun -n 13 ./app ring 101
says "it is extrapolated"

expect 2 mpirewind extrapolate run4 run7 foreseen --ranks 20 -o other
says "extrapolated itself"
expect 2 mpirewind extrapolate run4 run7 run10 --sizes 1,2 --size 9 -o other
says "2 sizes for 3 recordings"
expect 2 mpirewind extrapolate run4 run7 run10 -o other
says "--ranks N or --size S"
expect 2 mpirewind extrapolate run4 run7 foreseen.txt --ranks 20 -o foreseen.txt
[[ ! -e other ]] || fail "a refused command left an output"

for size in 2 3 4; do
  echo "0-1: Send to=next bytes=$((8 * size * size)) @a.c:1; Recv from=next @a.c:2" >"face$size"
done
expect 0 mpirewind extrapolate face2 face3 face4 --sizes 2,3,4 --size 1000 -o large
expect 1 mpirewind check large --library openmpi-4.1 --json report.json
# The library buffers less than 4,041 B, which 23 by 23 doubles are the first to pass.
holds '.findings[0].first_failing_size == 23' report.json
rm face3
expect 1 mpirewind check large --library openmpi-4.1
says "the recordings have moved"

mpicc -g "$checkout/tests/end_to_end/programs/two_algorithms.c" -o two
for ranks in 2 3 4; do expect 0 mpirewind record -o "two$ranks" -- mpirun -n "$ranks" ./two; done
expect 0 mpirewind extrapolate two2 two3 two4 --ranks 5 -o below
expect 3 mpirewind extrapolate two2 two3 two4 --ranks 9 -o above
says "the condition at two_algorithms.c:11 follows the ranks"
expect 3 mpirewind check above
