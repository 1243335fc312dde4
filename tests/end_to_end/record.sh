#!/usr/bin/env bash
# `record` runs a job as if it had been typed, and keeps each recording apart.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
programs=$build/tests/recording
loop=("$programs/loops.mpich" to_itself 10)

echo "streams and status pass through"
[[ $(echo in | mpirewind record -o streams -- sh -c 'cat; echo err >&2' 2>errors) == in ]] || fail "standard streams"
grep -qx err errors || fail "standard error"
expect 7 mpirewind record -o status -- sh -c 'exit 7'
says "no MPI process was recorded"
expect 2 mpirewind check status
expect 2 mpirewind record -o nothing -- ./no-such-program
[[ ! -e nothing ]] || fail "a job that never started left a folder"

echo "a script with two jobs is one recording, in a folder of any name"
printf 'cd /\nmpirun.mpich -n 2 "$@"\n"$@"\n' >job
chmod +x job
expect 0 mpirewind record -o "my runs/é" -- ./job "${loop[@]}"
expect 0 mpirewind check "my runs/é" --json report.json
holds '.trace.processes == 3' report.json

echo "an earlier recording is never touched"
before=$(cksum "my runs/é"/*)
expect 2 mpirewind record -o "my runs/é" -- touch ran
says "already holds a recording"
[[ ! -e ran && $before == "$(cksum "my runs/é"/*)" ]] || fail "the recording changed"

expect 0 mpirewind record -o "my runs/é" --join -- "${loop[@]}"
expect 0 mpirewind check "my runs/é" --json report.json
holds '.trace.processes == 4' report.json

echo "inside the launcher"
expect 0 mpirun -n 2 mpirewind record -o inside -- "$programs/loops.openmpi" to_itself 10
expect 0 mpirewind check inside
expect 2 mpirun.mpich -n 2 mpirewind record -o inside -- "${loop[@]}"
expect "124|9|125" mpirun.mpich -n 2 mpirewind record -o inside-hung --hang-timeout 3 -- "$programs/forced.mpich" crossing 1000000
expect 1 mpirewind check inside-hung --json report.json
holds '[.findings[].kind] == ["deadlock"]' report.json

echo "the recorder alone"
expect 0 env LD_PRELOAD="$build/lib/libmpirewind.so" MPIREWIND_DIR=bare mpirun.mpich -n 2 "${loop[@]}"
expect 0 mpirewind check bare

echo "another host, to which Open MPI passes no environment"
expect 0 mpirewind record -o remote -- mpirun --mca plm_rsh_agent "$checkout/tests/end_to_end/bin/remote-shell" --host 127.0.0.2 -n 1 \
  "$programs/loops.openmpi" to_itself 10
expect 0 mpirewind check remote

echo "signals are forwarded"
mpirewind record -o signalled -- "$programs/hardships.mpich" prints_signals >printed &
until [[ -e ready ]]; do sleep 0.05; done
kill -USR1 $!
wait $!
grep -q "got SIGUSR1" printed || fail "SIGUSR1 did not arrive"

echo "a job that is ended leaves no process, not even one that detached itself and ignores SIGTERM"
cat >stubborn <<'END'
setsid sh -c 'trap "" TERM; echo $$ >detached; exec sleep 300' &
sleep 300
END
mpirewind record -o ended -- sh stubborn 2>errors &
until [[ -s detached ]]; do sleep 0.05; done
kill -TERM $!
wait $! && fail "the status of a terminated job was 0"
[[ ! -e /proc/$(<detached) ]] || fail "a process was left behind"

echo "no payload and no environment"
expect 0 env TOKEN=very-secret UCX_TLS=self,posix mpirewind record -o private -- "${loop[@]}"
! grep -rq very-secret private || fail "the environment is in the recording"
expect 0 mpirewind show private --summary
says UCX_TLS=self,posix
