#!/usr/bin/env bash
# Traces of other tools, conversions, damage, limits, and the files that earlier releases wrote.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
fixtures=$checkout/tests/fixtures
programs=$checkout/tests/end_to_end/programs

diff <(mpirewind help --as calls) "$checkout/docs/calls.md" || fail "run: mpirewind help --as calls >docs/calls.md"

# Each version of each format still opens, and means what it did.
expect 0 mpirewind diff "$fixtures/text-1.txt" "$fixtures/native-1.trace"
expect 0 mpirewind show "$fixtures/native-1.trace" --ranks 1 --stacks
says 'MPI_Send(64 B, dest=2, tag=1, MPI_COMM_WORLD)   halo.c:41 in exchange()'
says 'at main.c:9 in main()'
expect 3 mpirewind replay "$fixtures/recording-1" --witness "$fixtures/witness-1.witness"
says 'warning[deadlock]'
says 'race.c:11'
expect 0 mpirewind diff "$fixtures/text-2.txt" "$fixtures/native-2.trace"
expect 0 mpirewind show "$fixtures/native-2.trace" --ranks 1
says 'MPI_Win_fence(MPI_MODE_NOSTORE|MPI_MODE_NOPRECEDE, window 2)'
expect 0 mpirewind show "$fixtures/recording-2" --ranks 1
says 'MPI_Win_fence(MPI_MODE_NOSTORE|MPI_MODE_NOPRECEDE, window 2)'
says 'MPI_Dist_graph_create_adjacent(sources=[0], destinations=[0], MPI_COMM_WORLD)'
expect 0 mpirewind diff "$fixtures/text-3.txt" "$fixtures/native-3.trace"
expect 1 mpirewind check "$fixtures/native-3.trace"
says 'reach the same bytes in the window of rank 0'
says 'rank 0 changes the buffer of MPI_Isend at a.c:3'

# Native to text and back loses nothing, and a pipe will do for a file.
expect 0 mpirewind convert "$fixtures/recording-1" -o one.trace
expect 0 mpirewind convert one.trace --to text -o one.txt
expect 0 mpirewind convert <(cat one.txt) -o two.trace
cmp <(mpirewind show "$fixtures/recording-1" --stacks) <(mpirewind show <(cat two.trace) --stacks)

# A refusal leaves what was there.
echo precious >kept
expect 2 mpirewind convert one.trace --to simgrid -o kept
says 'cannot express a wildcard: call 3 of rank 0 is MPI_Recv('
[[ $(echo kept*) == kept && $(<kept) == precious ]] || fail "a refused conversion left $(echo kept*)"
expect 2 mpirewind convert one.trace -o ./one.trace
says 'this is an input'

# smpirun replays what we write of a real run, and we read what it writes of the same program.
cat >platform.xml <<'END'
<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1"><cluster id="c" prefix="h" suffix="" radical="0-2" speed="1Gf" bw="1GBps" lat="1us"/></platform>
END
mpicc -g "$programs/portable_calls.c" -o calls
expect 0 mpirewind record -o run -- mpirun -n 3 ./calls
expect 0 mpirewind convert run --to simgrid -o 'for simgrid/list.txt'
cp 'for simgrid/list.txt' list.txt
expect 0 smpirun -np 3 -platform platform.xml -replay list.txt
says 'Simulation time'
expect 0 mpirewind check list.txt
smpicc "$programs/portable_calls.c" -o simulated
expect 0 smpirun -np 3 -platform platform.xml -trace-ti --cfg=tracing/filename:written.txt ./simulated
expect 0 mpirewind check written.txt --json report.json
holds '.findings == [] and .trace.processes == 3' report.json

# EZTrace 2.0 leaves out the completions of nonblocking calls, and 2.1 the messages of MPI_Sendrecv. Neither must become
# a finding.
expect 0 mpirun -n 3 eztrace -t openmpi -o peer ./calls
anchor=$(find peer -name eztrace_log.otf2)
expect 3 mpirewind check "$(dirname "$anchor")" --json report.json
grep -qE 'does not show (how some requests completed|what MPI_Sendrecv acts on)' output || fail "no doubt in: $(<output)"
holds '.findings == []' report.json
expect 3 mpirewind replay "$anchor" --library portable --json report.json
holds '.findings == []' report.json

# A deadlock that a foreign trace does show is found; a mismatch that may be the format's doing is not claimed.
printf '%s\n' {0,1}' init' '0 send 1 0 8' '1 send 0 0 8' '0 recv 1 0 8' '1 recv 0 0 8' {0,1}' finalize' >ring.txt
expect 1 mpirewind check ring.txt
says 'error[deadlock]'
printf '%s\n' {0,1}' init' '0 bcast 8' '1 barrier' {0,1}' finalize' >split.txt
for command in check replay; do
  expect 3 mpirewind "$command" split.txt --library smpi --json report.json
  holds '.findings == []' report.json
done

# Damage is named, and never passes.
head -c -40 "$fixtures/native-1.trace" >cut.trace
expect 3 mpirewind check cut.trace
says 'cut short'
cp -r run lacking
rm lacking/1.*.calls
expect 3 mpirewind check lacking
says 'the log of rank 1 is missing'
says '-x LD_PRELOAD'

# What is past a limit is refused before it takes any memory.
refused() {
  echo "$1" >large.txt
  expect 2 bash -c 'ulimit -v 1048576 && exec mpirewind check large.txt'
  says "$2"
}
refused '0-2000000000: Barrier' 'at most 1,048,576 processes'
refused '2000000000 init' 'at most 1,048,576 processes'
refused '0: repeat 100000 { repeat 100000 { Barrier } }' 'statements once its repeats and ranges are expanded'
refused "0: $(printf 'repeat 1 { %.0s' {1..40})" 'at most 32 levels of nesting'
refused '0: Comm_split members=0..2000000000' 'entries in a list'
refused $'0 init\n0 send 0 0 9e18' 'as a count of elements'

# What is within the limits and still too much for the memory ends as cleanly.
expect 2 bash -c 'ulimit -v 1048576 && yes "0: Barrier" | mpirewind check /dev/stdin'
says 'out of memory'
echo '0-59999: Sendrecv to=next from=prev' >wide.txt
for kibibytes in 70000 150000 250000 400000; do
  expect 2 bash -c "ulimit -v $kibibytes && exec mpirewind replay wide.txt"
  says 'out of memory'
done
