#!/usr/bin/env bash
# The page as headless Chromium lays it out.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"
cp "$checkout/tests/end_to_end/page_inspector.html" "$checkout/traces/examples/halo.c" .

browser=(chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
  --disable-component-update --disable-sync '--host-resolver-rules=MAP * ~NOTFOUND' --allow-file-access-from-files
  --user-data-dir="$scratch/profile")
((EUID != 0)) || browser+=(--no-sandbox)

# look_at STATUS OPTION... <TRACE: leaves what the browser saw in seen.json.
look_at() {
  cat >trace.txt
  expect "$1" mpirewind check trace.txt --html page.html "${@:2}"
  timeout -k 5 90 "${browser[@]}" --dump-dom "file://$scratch/page_inspector.html" 2>browser.log |
    xmllint --html --xpath 'string(//pre)' - >seen.json 2>>browser.log || fail "$(<browser.log)"
  holds '(.scrolls_sideways | not) and .clipped == 0 and .reaches_out == 0' seen.json
}

look_at 1 <<'END'
0-2: Send to=(rank+1)%3 bytes=1MiB @halo.c:10:exchange -> unfinished
3-4095: Allreduce @halo.c:29:main -> unfinished
END
holds '.first_screen[0] == "fail"' seen.json
holds '.first_screen | any(. == "Culprit: ranks 0-2 at halo.c:10 in exchange()")' seen.json
holds '.first_screen | any(contains("MPI_Send(edge, cells"))' seen.json
holds '.pictures == ["who waits for whom", "the last calls and their messages"]' seen.json

look_at 3 <<'END'
0: Recv from=any ignore-status @race.c:10 -> from=1; Recv from=2 @race.c:11
1-2: Send to=0 @race.c:24
END
holds '[.orders[:2][].title] == ["As recorded", "The order that fails"] and .orders[0].top == .orders[1].top' seen.json
holds '.changed_arrows >= 2' seen.json

look_at 1 --library mpich-4.0 <<<'0-1: repeat 20 { Comm_dup @grid.c:12:make_grid; Barrier }'
holds '.pictures | any(. == "carried on to the ceiling")' seen.json

look_at 1 <<'END'
frame odd file="<img src=x>.c" line=1 function="</svg><script>alert(1)</script>"
0-1: Recv from=1-rank @odd -> unfinished
END
holds '.first_screen | any(contains("</svg><script>alert(1)</script>"))' seen.json
