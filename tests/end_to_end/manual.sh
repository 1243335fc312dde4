#!/usr/bin/env bash
# The help, the man page, the completion and the reference all describe the commands that there are.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

expect 0 mpirewind --version
says "mpirewind 0."

mpirewind help --as man >mpirewind.1
expect 0 groff -man -Tascii -ww -z mpirewind.1
[[ ! -s output ]] || fail "groff complains: $(<output)"

for command in record check replay confirm rerun sweep extrapolate merge show diff convert models calibrate; do
  expect 0 mpirewind "$command" --help
  says "Usage: mpirewind $command"
  sed -n '/^Examples:/,$p' output | grep -qF "mpirewind $command" || fail "$command has no example"
  grep -qx ".SS $command" mpirewind.1 || fail "the man page lacks $command"
done

# completes WANTED WORD...
completes() {
  COMP_WORDS=(mpirewind "${@:2}") COMP_CWORD=$(($# - 1))
  _mpirewind
  [[ ${COMPREPLY[*]} == "$1" ]] || fail "'${*:2}' completes to '${COMPREPLY[*]}', not '$1'"
}
eval "$(mpirewind help --as bash)"
completes "record replay rerun" re
completes "--scale-messages" check run --sc
completes "infiniband" replay run --fabric in
completes "" check -- mpirun --h

mpirewind help --as markdown | diff - "$checkout/docs/commands.md" ||
  fail "renew it: mpirewind help --as markdown >docs/commands.md"
