#!/usr/bin/env bash
# Where a faulty program and a correct one make the same calls, the source or a forced run tells them apart.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
mpicc -g -pthread "$checkout/tests/end_to_end/programs/unseen_logic.c" -o app
mpicc -pthread "$checkout/tests/end_to_end/programs/unseen_logic.c" -o bare

check_recording() {
  local status=$1
  shift
  rm -rf run
  expect 0 mpirewind record -o run -- mpirun "$@"
  expect "$status" mpirewind check run --json report.json
}

check_recording 3 -n 3 ./app replies
holds '.findings[0] | .kind == "deadlock" and .evidence == "possible"' report.json
check_recording 0 -n 3 ./app replies safe
holds '.search.complete' report.json
check_recording 0 -n 3 ./bare replies safe
holds '.search.complete | not' report.json
expect 1 mpirewind check -- mpirun -n 3 ./bare replies
expect 0 mpirewind check --require-complete -- mpirun -n 3 ./bare replies safe

for scene in tags data counts ends; do
  expect 1 mpirewind check --reruns 8 -- mpirun -n 3 ./app "$scene"
  says "error[deadlock]"
  expect 0 mpirewind check --reruns 8 -- mpirun -n 3 ./app "$scene" safe
done

check_recording 1 -n 2 ./app cache
check_recording 3 -n 2 ./app cache safe
says "a cache that is not full yet"
check_recording 3 -n 2 ./bare cache safe
says "build with -g"

for scene in probes epochs closes receives retries; do
  expect "1|3" mpirewind check --reruns 8 --hang-timeout 5 -- mpirun -n 2 ./app "$scene"
  [[ $scene == closes ]] || says "error["
  expect 0 mpirewind check --reruns 8 -- mpirun -n 2 ./app "$scene" safe
done

script=$checkout/tests/end_to_end/programs/shared_lock.py
expect 3 mpirewind check --reruns 8 -- mpirun -n 2 /usr/bin/python3 "$script"
says "could not be made to change their order"
expect 0 mpirewind check --reruns 8 --require-complete -- mpirun -n 2 /usr/bin/python3 "$script" safe
