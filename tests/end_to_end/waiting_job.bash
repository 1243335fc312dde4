# For tests that look at a job of programs/waits.c while it runs. Source this in place of common.bash.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"
mpicc -g -pthread "$checkout/tests/end_to_end/programs/waits.c" -o waits

# start ARGUMENT...: runs mpirewind in the background, until the job has begun to wait.
start() {
  rm -rf go waiting run moved report.json
  timeout --foreground -k 30 100 mpirewind "$@" >output 2>&1 &
  job=$!
  await test -e waiting
}

await() {
  until "$@"; do
    kill -0 "$job" 2>/dev/null || "$@" || fail "the job ended before: $*"$'\n'"$(<output)"
    sleep 0.1
  done
}

ends_with() {
  local status=0
  wait "$job" || status=$?
  [[ "|$1|" == *"|$status|"* ]] || fail "status $status, not $1:"$'\n'"$(<output)"
}
