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
printf '[[fault]]\nrank = 1\nin = "MPI_Recv"\n' >kindless.toml
refused "'kind' is missing" replay good.txt --faults kindless.toml
refused "openmpi-4.1" check --library openmpi4.1 -- touch ran
[[ ! -e ran ]] || fail "the program was run in vain"
refused "there is no shard 5/4" check good.txt --shard 5/4
refused "good.txt: not a whole JSON report" merge good.txt

echo "deep nesting"
many() { printf "%$2s" | sed "s/ /$1/g"; }
echo "$(many a. 40000)a = 1" >dots.toml
echo "[$(many a. 40000)a]" >header.toml
echo "faults = $(many '[' 40000)" >brackets.toml
for file in dots.toml header.toml brackets.toml; do
  refused "$file:1: keys and values may be nested" check good.txt --library $file
  refused "$file:1: keys and values may be nested" replay good.txt --fabric $file
done
refused "header.toml:1: keys and values may be nested" check good.txt --faults header.toml
printf 'extends = "smpi" # %s\ntitle = "\\"%s"\n' "$(many . 99)" "$(many '[.' 99)" >dotted-title.toml
expect 0 mpirewind check good.txt --library dotted-title.toml
echo "{\"a\": $(many '[' 200000)$(many ']' 200000), \"b\": 1, \"c\": 2}" >deep.json
refused "deep.json: not a report" merge deep.json
refused "deep.json: not a witness" replay good.txt --witness deep.json
echo "0: Send to=$(many '(' 40000)1$(many ')' 40000)" >deep.txt
refused "levels of nesting" check deep.txt

echo "numbers that do not fit"
echo '0: Send to=1 bytes=1MB; 1: Recv from=0' >sized.txt
refused "--scale-messages: 1e+30 times the largest message" check sized.txt --scale-messages 1e30
refused "--scale-messages: 1e+30 times the largest message" replay sized.txt --scale-messages 1e30
refused "--vary: '1e10' is no value" sweep sized.txt --vary ranks-per-node=1e10
refused "--time-limit: '9e9' is too long" check sized.txt --time-limit 9e9
printf '[memory]\nlatency = "9e9s"\n' >far.toml
refused "far.toml:2: 'latency' takes a time of at most a year" replay sized.txt --fabric far.toml
printf '[memory]\nbandwidth = "1B/s"\n' >thin.toml
refused "more than 73 years" replay sized.txt --fabric thin.toml --scale-messages 1e5
echo '0: Send to=1 bytes=9e18; 1: Recv from=0' >vast.txt
refused "that a replay can carry" replay vast.txt
printf 'type big signature=byte*1e18\n0: Send to=1 count=1000 type=big; 1: Recv from=0 bytes=4\n' >wrapping.txt
expect 3 mpirewind check wrapping.txt
says "has a size that does not fit in 64 bits"
printf '0 sleep 2e9\n0 sleep 2e9\n' >long.simgrid
refused "long.simgrid:2: the times of this rank" check long.simgrid
echo '{"mpirewind-witness": 1, "model": {"ranks-per-node": 4294967297}}' >wrapped.witness
refused "'4294967297' is not a whole number in range" replay good.txt --witness wrapped.witness

expect 0 mpirewind check good.txt --json whole.json
sed -i -E 's/(": [0-9]+)(,?)$/\1.0\2/' whole.json
expect 0 mpirewind merge whole.json

echo "devices and pipes"
refused "/dev/zero: this is a device" check /dev/zero
refused "/dev/urandom: this is a device" merge /dev/urandom
refused "holds a NUL byte" check <(cat /dev/zero)
refused "holds a NUL byte" merge <(cat /dev/zero)
refused "names no process" check <(yes)
mkfifo lonely
refused "lonely: this is a pipe, and no program has opened it" check lonely
cat good.txt >lonely &
expect 0 mpirewind check lonely --suppressions /dev/null --library <(echo 'extends = "smpi"')

echo "text as editors save it"
echo 'extends = "smpi"' >model.toml
printf '0 init\n0 finalize\n' >actions.txt
echo actions.txt >list.txt
reads_all() {
  expect 0 mpirewind diff good.txt saved/good.txt
  expect 0 mpirewind diff list.txt saved/list.txt
  expect 0 mpirewind check good.txt --library saved/model.toml
}
mkdir saved
for file in good.txt model.toml actions.txt list.txt; do sed '1s/^/\xef\xbb\xbf/; s/$/\r/' $file >saved/$file; done
reads_all
for file in actions.txt good.txt model.toml; do iconv -t UTF-16 $file >saved/$file; done
step="this is not UTF-8 text, as it holds a NUL byte; if it is UTF-16, convert it with 'iconv -f UTF-16 -t UTF-8'"
refused "saved/good.txt:1: $step" check saved/good.txt
refused "saved/actions.txt:1: $step" check saved/list.txt
refused "saved/model.toml:1: $step" check good.txt --library saved/model.toml
for file in actions.txt good.txt model.toml; do
  iconv -f UTF-16 -t UTF-8 saved/$file >converted && mv converted saved/$file
done
reads_all

echo "names that are not UTF-8"
odd=$'-caf\xe9 100%'
echo "0-1: Send to=next bytes=8 @\"$odd.c:3\"; Recv from=prev" >"./$odd.txt"
echo 'extends = "portable"' >"./$odd.toml"
expect 1 mpirewind check "./$odd.txt" --library "./$odd.toml" --witness-dir "./$odd" --write-suppressions odd.supp
expect 1 sh -c "$(sed -n 's/^ *see it: //p' output)"
says "error[deadlock]"
expect 0 mpirewind check "./$odd.txt" --suppressions odd.supp

[[ $(<good.txt) == '0: Send to=1; 1: Recv from=0' ]] || fail "the trace was overwritten"
expect 2 sh -c 'mpirewind check good.txt >/dev/full'
says "standard output: cannot write"
