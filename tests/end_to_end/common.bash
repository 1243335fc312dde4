# Each script in this folder is one test, and is given the build folder. Sourcing this file moves to a scratch folder
# and puts mpirewind, and launchers that stay on the loopback interface, on the PATH.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(cd "${1:?usage: $0 BUILD-FOLDER}" && pwd)
PATH=$build/bin:$checkout/tests/end_to_end/bin:$PATH
export NO_COLOR=1

scratch=$(mktemp -d)
trap 'cd / && rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect STATUS COMMAND...: leaves both of the command's streams in the file `output`. STATUS may be "1|3".
expect() {
  local wanted=$1 status=0
  shift
  timeout -k 5 200 "$@" >"$scratch/output" 2>&1 </dev/null || status=$?
  [[ "|$wanted|" == *"|$status|"* ]] || fail "status $status, not $wanted, from: $*"$'\n'"$(<"$scratch/output")"
}

# says TEXT: the last command printed it.
says() {
  grep -qF -- "$1" "$scratch/output" || fail "'$1' is not in:"$'\n'"$(<"$scratch/output")"
}

# holds FILTER FILE: the jq filter is true of the JSON file.
holds() {
  jq --exit-status "$1" "$2" >/dev/null || fail "'$1' does not hold in $2:"$'\n'"$(head -c 4000 "$2")"
}

# model_of openmpi|mpich: the model of the installed release.
model_of() { echo "$1-$("/usr/bin/mpirun.$1" --version | grep -m 1 -oE '[0-9]+\.[0-9]+' | sed -n 1p)"; }

# model_row MODEL N: its title (2) or its eager limit inside a node (3), as reports print them.
model_row() { mpirewind models | awk -F '  +' -v model="$1" -v column="$2" '$1 == model { print $column }'; }
title_of() { model_row "$1" 2; }
shm_limit_of() { model_row "$1" 3 | tr -dc 0-9; }

# in_bytes N: as reports print it.
in_bytes() { sed -E ':more; s/([0-9])([0-9]{3})(,|$)/\1,\2\3/; t more; s/$/ B/' <<<"$1"; }
