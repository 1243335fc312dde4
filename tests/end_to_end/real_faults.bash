# What holds of injected errors on every library and ABI. Each function takes the launcher's line for error_paths.c.

errors_reach_their_handlers() {
  local faults=() function
  for function in Comm_dup Mrecv Wait Put Win_free File_open File_close; do
    faults+=(--fault "error:rank=1,in=$function")
  done
  expect 0 mpirewind check --reruns 0 "${faults[@]}" --fault error:rank=1,in=File_write_at,class=MPI_ERR_NO_SPACE \
    -- "$@" handlers
  diff <(sed -n 's/^rank 1: //p' output) - <<'END' || fail "other handlers were called"
world, other
copy, other
copy, other
window, other
window, other
no file, io
file, no space
file, io
END
}

error_paths_are_judged() {
  local fault=error:rank=1,in=MPI_Send,nth=3
  expect 1 mpirewind check --fault $fault --json hung.json -- "$@" gives-up
  holds '.findings[0] | .kind == "deadlock" and .evidence == "confirmed" and .blame == "application"' hung.json
  says "failed on rank 1, by the fault $fault"
  expect 0 mpirewind check --fault $fault --json fatal.json -- "$@" fatal
  holds '[.findings[] | [.kind, .severity, .blame]] == [["crash", "warning", "fault"]]' fatal.json
  expect 0 mpirewind check --fault $fault -- "$@" aborts
  expect 0 mpirewind check --fault crash:rank=1,in=MPI_Send,nth=3 --json crash.json -- "$@" retries
  holds '[.findings[] | [.kind, .blame, .culprits]] == [["crash", "fault", ["1"]]]' crash.json
}
