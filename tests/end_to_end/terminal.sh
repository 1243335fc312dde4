#!/usr/bin/env bash
# Colour and progress show only on a terminal, and Ctrl-C there ends a search or a replay with its result so far.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
unset NO_COLOR
export TERM=xterm

on_terminal() { timeout -k 5 100 script --quiet --flush --return --command "exec $1" /dev/null >output; }
has_colour() { grep -q $'\033\\[1;32mpass' output; }

echo '0: Send to=1; 1: Recv from=0' >sound.txt
on_terminal 'mpirewind check sound.txt' </dev/null
has_colour || fail "no colour on a terminal"
on_terminal 'env NO_COLOR=1 mpirewind check sound.txt' </dev/null
! has_colour || fail "colour under NO_COLOR"
mpirewind replay sound.txt >output 2>errors
! has_colour || fail "colour in a file"
[[ ! -s errors ]] || fail "noise on standard error: $(<errors)"

# Forty gathers at once, each in any order, are more than a search can finish.
cat >endless.txt <<'END'
0-39: repeat 30 as round { repeat 39 as i { Isend to=(rank+i+1)%size bytes=i+1 }
                           repeat 39 as i { Recv from=any -> from=(rank+39-i)%size bytes=i+1 }; Waitall }
END
press_ctrl_c_on_progress() {
  until grep -qs "$1" output || ((SECONDS > 100)); do sleep 0.1; done
  printf '\003'
}
status=0
rm output
on_terminal 'mpirewind check endless.txt --budget 1000000000000' < <(press_ctrl_c_on_progress searching) || status=$?
((status == 3)) || fail "status $status after Ctrl-C:"$'\n'"$(<output)"
says "the check was interrupted"
says "not complete"

# Jitter keeps the loop from repeating itself, and the sizes have not fitted since its first cycle.
echo '0: repeat 9 { Send to=1 count=1 type=int @a.c:1 }; 1: repeat 9 { Recv from=0 count=1 type=float @a.c:2 }' >long.txt
status=0
rm output
on_terminal 'mpirewind replay long.txt --cycles 500000000 --fault jitter:max=1us' < <(press_ctrl_c_on_progress 'Ctrl-C gives') || status=$?
((status == 1)) || fail "status $status after Ctrl-C:"$'\n'"$(<output)"
says "the replay was interrupted"
says "type-mismatch"
