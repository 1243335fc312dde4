#!/usr/bin/env bash
# A search that real launchers spread finds what one process finds, and a missing shard bars a pass.
# shellcheck source=tests/end_to_end/common.bash
source "$(dirname "$0")/common.bash"

cat >race.txt <<'END'
0: repeat 3 as i { Recv from=any ignore-status @race.c:10 -> from=i+1 }; Recv from=4 @race.c:11
1-4: Send to=0 @race.c:24
END
cat >sound.txt <<'END'
0: repeat 4 as i { Recv from=any ignore-status -> from=i+1 }
1-4: Send to=0
END
causes='[.verdict, (.findings[] | .kind, .evidence, .sites, .story, .witness_text)]'
expect 3 mpirewind check race.txt --json whole.json
holds '.findings[0].kind == "deadlock"' whole.json

for launcher in "mpirun --mca orte_abort_on_non_zero_status 0 --mca state_base_error_non_zero_exit 0" mpirun.mpich; do
  rm -f shard-*.json
  # shellcheck disable=SC2086
  expect '0|3' $launcher -n 3 mpirewind check race.txt --json 'shard-%s.json'
  expect 3 mpirewind merge shard-{2,0,1}.json --json merged.json
  [[ $(jq -c "$causes" merged.json) == "$(jq -c "$causes" whole.json)" ]] || fail "merged: $(<output)"
done

expect 0 mpirun -n 3 mpirewind check sound.txt --json 'sound-%s.json'
expect 0 mpirewind merge sound-*.json --json merged.json
holds .search.complete merged.json
expect 3 mpirewind merge sound-{0,2}.json
says "no report of shard 1/3"
expect 2 mpirewind merge sound-{0,1,1}.json
says "are both shard 1/3"
expect 2 mpirewind merge sound-{0,1}.json shard-2.json
says "searched another trace"
expect 2 mpirun -n 2 mpirewind check sound.txt --json one.json
says "put %s in the name"

for shard in 0 1; do
  expect 0 mpirewind check sound.txt --fault slow:rank=any,factor=1..3 --budget 200 --shard "$shard/2" --json 'slow-%s.json'
done
expect 0 mpirewind merge slow-*.json
says "of $(jq -s '[.[].search.fault_runs.courses[].runs] | add' slow-*.json) runs with faults"
