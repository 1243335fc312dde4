#!/usr/bin/env bash
# Kills a healthy job, `record` included, at seeded random moments. Each trace must be readable and show no hang.
# KILLS sets the number of trials.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
launchers=(mpirun mpirun.mpich)
libraries=(openmpi mpich)

# Launchers give ranks their own process groups. Each process is frozen before its children are listed.
kill_tree() {
  local tree=("$1") next
  for ((next = 0; next < ${#tree[@]}; next++)); do
    kill -STOP "${tree[next]}" 2>/dev/null || continue
    while [[ $(ps -o state= -p "${tree[next]}") == [RSD] ]]; do sleep 0.001; done # or it could still fork
    mapfile -t -O "${#tree[@]}" tree < <(pgrep -P "${tree[next]}")
  done
  kill -KILL "${tree[@]}" 2>/dev/null || true
}

RANDOM=8
for ((trial = 0; trial < ${KILLS:-6}; trial++)); do
  delay_ms=$((RANDOM % 1200))
  mpirewind record -o "run$trial" --max-size "$( ((trial % 3 == 2)) && echo 64KiB || echo 1GB)" -- \
    "${launchers[trial % 2]}" -n 3 "$build/tests/recording/loops.${libraries[trial % 2]}" halo 1000000000 &>/dev/null &
  until compgen -G "run$trial/run-*" >/dev/null; do sleep 0.01; done
  sleep "${delay_ms}e-3"
  disown
  kill_tree $!
  expect 3 mpirewind check "run$trial" --json report.json
  holds '.findings == []' report.json
  echo "trial $trial: killed after $delay_ms ms and $(jq .trace.calls report.json) calls"
  rm -r "run$trial"
done
