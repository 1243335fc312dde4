#!/usr/bin/env bash
# Bad usage or input gets one line that names the cause, status 2, and costs no file.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

# refused CAUSE ARGUMENT...
refused() {
  local cause=$1
  shift
  expect 2 mpirewind "$@"
  says "$cause"
  [[ $(wc -l <output) == 1 ]] || fail "more than one line from mpirewind $*:"$'\n'"$(<output)"
}

echo '0: Send to=1; 1: Recv from=0' >good.txt
: >empty.txt
mkdir nothing
echo '0: Sned to=1' >typo.txt
echo '0: Send to=' >cut.txt

refused "a command is needed"
refused "did you mean 'check'?" chek good.txt

for command in check replay; do
  refused "TRACE" "$command"
  refused "absent" "$command" absent
  refused "empty.txt" "$command" empty.txt
  refused "nothing" "$command" nothing
  refused "typo.txt:1" "$command" typo.txt
  refused "cut.txt:1" "$command" cut.txt
  refused "/bin/sh" "$command" /bin/sh
  refused "unexpected argument 'typo.txt'" "$command" good.txt typo.txt

  refused "did you mean '--library'?" "$command" good.txt --libary smpi
  refused "openmpi-4.1" "$command" good.txt --library openmpi4.1
  refused "infiniband" "$command" good.txt --fabric infinband
  refused "descriptors" "$command" good.txt --limit descriptor=5
  refused "crash" "$command" good.txt --fault crahs:rank=1
  refused "absent.toml" "$command" good.txt --faults absent.toml
  refused "--scale-messages: '-2'" "$command" good.txt --scale-messages=-2
  refused "--ranks-per-node: it must be at least 1" "$command" good.txt --ranks-per-node 0
  refused "--seed is given more than once" "$command" good.txt --seed 1 --seed 2

  refused "--json needs its FILE" "$command" good.txt --json --html page.html
  refused "nothing: cannot write" "$command" good.txt --json nothing
  refused "standard output" "$command" good.txt --json - --junit -
  refused "good.txt: this is an input" "$command" good.txt --html ./good.txt
  refused "typo.txt:1: unknown kind" "$command" good.txt --suppressions typo.txt
done
refused "typo.txt" replay good.txt --witness typo.txt
refused "openmpi-4.1" check --library openmpi4.1 -- touch ran
[[ ! -e ran ]] || fail "the program was run in vain"
refused "there is no shard 5/4" check good.txt --shard 5/4
refused "good.txt: not a whole JSON report" merge good.txt

[[ $(<good.txt) == '0: Send to=1; 1: Recv from=0' ]] || fail "the trace was overwritten"
expect 2 sh -c 'mpirewind check good.txt >/dev/full'
says "standard output: cannot write"
