#!/usr/bin/env bash
# However many ranks hang, the text is one screen, the page is small, and both name the culprit.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

# reported CULPRIT <TRACE
reported() {
  cat >trace.txt
  expect 1 mpirewind check trace.txt --html page.html --sarif report.sarif --junit report.xml
  says "$1"
  (($(wc -l <output) <= 40 && $(wc -L <output) <= 200)) || fail "more than a screen:"$'\n'"$(head -c 8000 output)"
  grep -qF "Culprit: $1" page.html || fail "the page does not name $1"
  for file in page.html report.sarif report.xml; do
    (($(wc -c <"$file") < 200000)) || fail "$file has $(wc -c <"$file") bytes"
  done
}

for last in 4095 65535; do
  reported "ranks 0-$last" <<<"0-$last: Send to=next bytes=1MiB @halo.c:41 -> unfinished"
  reported "rank 77" <<<"0-76,78-$last: Allreduce @step.c:88 -> unfinished; 77: Bcast @io.c:9 -> unfinished"
  reported "rank $last" <<<"0-$((last - 1)): Recv from=next @pipe.c:5 -> unfinished; $last: signalled SIGSEGV"
done

# Each rank hangs at a line of its own.
reported "rank 0" < <(for ((rank = 0; rank < 4096; ++rank)); do
  echo "$rank: Recv from=$(((rank + 1) % 4096)) @maze.c:$((rank + 1)) -> unfinished"
done)
