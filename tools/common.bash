# What tools/demo, tools/test and tools/lint share. Sourcing it moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# install_packages PURPOSE...: installs those packages of tools/packages.txt that this machine lacks.
install_packages() {
  local purpose packages package lacking=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so install the equivalents of tools/packages.txt yourself." >&2
    return
  fi
  while read -r purpose packages; do
    [[ " $* " == *" $purpose "* ]] || continue
    for package in $packages; do
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || lacking+=("$package")
    done
  done <tools/packages.txt
  ((${#lacking[@]})) || return 0
  echo "Installing ${lacking[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${lacking[@]}"
}

# configure FOLDER OPTION...: a folder that was configured before keeps its generator.
configure() {
  CMAKE_GENERATOR=Ninja cmake -S . -B "$@" -DMPIREWIND_WERROR=ON --log-level=WARNING
}
