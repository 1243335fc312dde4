# For the scripts here that stand for another machine. Each is given the mpirewind binary, and then has what the
# end-to-end tests have.
binary=$(realpath -e "${1:?usage: $0 MPIREWIND}") || exit 2
script=$(realpath "$0")

# install_for PURPOSE...: as in tools/packages.txt.
install_for() { bash -c 'source "$0" && install_packages "$@"' "$(dirname "$script")/../../tools/common.bash" "$@"; }

# Starts the script anew with a network, a host name, mounts and processes of its own, all of which end with it.
isolate() {
  if [[ -z ${ISOLATED-} ]]; then
    ((EUID == 0)) || { echo "$0 needs root, to make namespaces" >&2 && exit 2; }
    ISOLATED=1 exec unshare --net --uts --mount --ipc --pid --mount-proc --kill-child "$script" "$binary"
  fi
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /dev/shm
  ip link set lo up
}

# Moves to a scratch folder.
begin() {
  # shellcheck source=tests/end_to_end/common.bash
  source "$(dirname "$script")/../end_to_end/common.bash" "$(dirname "$binary")/.."
}

# eventually COMMAND...
eventually() {
  for _ in {1..600}; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  fail "this never came true: $*"
}
