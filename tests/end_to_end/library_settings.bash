# What library_settings.sh asks of Debian's libraries, and tests/stacks/libraries.sh of newer ones. Source common.bash
# first.
# shellcheck disable=SC2154

# build_with SUFFIX COMPILER...
build_with() {
  local name
  for name in exchange tool_interface; do "${@:2}" -g "$checkout/tests/end_to_end/programs/$name.c" -o "$name.$1"; done
}

# foretells 'BYTES on LIBRARY TRANSPORT[ (recorded here)]' LAUNCHER... PROGRAM CALL: that is the first threshold.
foretells() {
  rm -rf run
  expect 0 mpirewind record -o run -- "${@:2}" 8
  expect 1 mpirewind check run
  [[ $(sed -n 's/^ *hangs from  *//p' output) == "$1" ]] || fail "'$1' is not the first threshold in:"$'\n'"$(<output)"
}

# turns_at BYTES LAUNCHER... PROGRAM CALL: the real job ends one byte below, and hangs there.
turns_at() {
  expect 0 "${@:2}" $(($1 - 1))
  expect 1 mpirewind check --json real.json -- "${@:2}" "$1"
  holds '.findings[0].evidence == "observed"' real.json
}

# is_undisturbed LAUNCHER... PROGRAM: the program that uses MPI_T prints the same with the recorder as without.
is_undisturbed() {
  local when
  for when in never early late; do
    expect 0 "$@" $when
    mv output unrecorded
    rm -rf run
    expect 0 mpirewind record -o run -- "$@" $when
    diff unrecorded output || fail "the recorder changes what a program sees of MPI_T ($when)"
    expect 0 mpirewind show run --summary
    says "setting: MPI_LAYER="
  done
}
