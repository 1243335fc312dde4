#!/usr/bin/env bash
# No output costs the user an input or a recording, by whatever path it is named.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
mkdir work
cd work
loop=("$build/tests/recording/loops.mpich" to_itself 10)

contents() { find . -type f -exec cksum {} + | sort; }

# harmless CAUSE ARGUMENT...: mpirewind refuses, and no file has changed.
harmless() {
  local cause=$1 before
  shift
  before=$(contents)
  expect 2 mpirewind "$@"
  says "$cause"
  [[ $before == "$(contents)" ]] || fail "mpirewind $* changed a file"
}

cp -r "$checkout/tests/fixtures/recording-1" run
logs=(run/*.calls)
ln -s run/lines soft
ln -s run/9.calls dangling
ln -s run alias
ln "${logs[0]}" hard

echo "the files of a recording"
for target in run/lines "${logs[1]}" run/new.notes soft alias/lines alias/../run/lines; do
  harmless "belongs to the recording" check run --json "$target"
  harmless "belongs to the recording" convert run -o "$target"
done
harmless "belongs to the recording" replay run --perfetto run/lines
harmless "belongs to the recording" sweep run --vary size=8 --html run/lines
harmless "belongs to the recording" calibrate -o run/lines -- mpirun -n 2
harmless "this is an input" check run --junit hard
harmless "this is an input" convert run -o hard
expect "0|1|3" mpirewind check run --json run/report.json
holds '.trace.processes == 3' run/report.json

echo "files that other inputs name"
echo '0-1: Send to=next bytes=64; Recv from=prev bytes=64' >ring.txt
echo 'extends = "openmpi-4.1"' >base.toml
echo 'extends = "base.toml"' >mine.toml
harmless "base.toml: this is an input" check ring.txt --library mine.toml --json base.toml
harmless "base.toml: this is an input" sweep ring.txt --vary library=mine.toml --json base.toml
expect 0 mpirewind convert ring.txt --to simgrid -o list.txt
cp list.txt copy.txt
harmless "rank-1.txt: this is an input" check list.txt --json list.txt_files/rank-1.txt
harmless "rank-0.txt: this is an input" convert copy.txt --to simgrid -o list.txt
expect 1 mpirewind check ring.txt --library mine.toml --scale-messages 1000 --json report.json
witness=$(jq -r '.findings[0].witness' report.json)
harmless "mine.toml: this is an input" replay ring.txt --witness "$witness" --html mine.toml

echo "a witness takes the place of no other file"
expect 1 mpirewind check ring.txt --library mine.toml --scale-messages 1000 --json "$witness"
expect 1 mpirewind replay ring.txt --witness "$(jq -r '.findings[0].witness' "$witness")"

echo "paths that lead through what does not exist"
ln -s future/folder far
harmless "a symbolic link leads to a file that does not exist" convert ring.txt -o far/ring.trace
harmless "a symbolic link leads to a file that does not exist" check run --json dangling
harmless "'..' follows a folder that does not exist" check run --json new/../hard

echo "two outputs"
ln -s . here
harmless "cannot both go to" check ring.txt --json one.json --sarif here/one.json
harmless "cannot both go to" check ring.txt --json reports --sarif reports/a.sarif
expect 1 mpirewind check ring.txt --json /dev/null --sarif /dev/null

echo "before the job starts"
echo 'touch ran' >job
echo 'here' >hosts
harmless "belongs to the recording" check -o fresh --json fresh/lines -- sh job
harmless "the recording's folder will be there" check -o fresh --json fresh -- sh job
harmless "job: this is an input" check --json job -- sh job
harmless "hosts: this is an input" check --host-file hosts --json hosts -- sh job

echo "a folder that only looks like a recording"
mkdir mine
for name in run-tests phone.calls lines plan; do echo precious >"mine/$name"; done
harmless "holds no recording to join" record --join -o mine -- ./absent
harmless "is not empty" record -o mine -- sh job
expect 0 env LD_PRELOAD="$build/lib/libmpirewind.so" MPIREWIND_DIR=mine "${loop[@]}"
harmless "has a file 'lines'" record --join -o mine -- "${loop[@]}"
rm mine/lines
harmless "cannot run" record --join -o mine -- ./absent
