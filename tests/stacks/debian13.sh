#!/usr/bin/env bash
# Both commands of the README pass in a new Debian 13, which has GCC 14, SimGrid 4.0, Open MPI 5 and MPICH 4.2. It
# builds everything there, and so takes longest. DEBIAN_MIRROR replaces debootstrap's mirror, and DEBIAN_COMMANDS what
# is run in the copy of this checkout.
# shellcheck source=tests/stacks/machines.bash
source "$(dirname "$0")/machines.bash"
install_for debian
((EUID == 0)) || { echo "$0 needs root, for debootstrap" >&2 && exit 2; }
begin

# The mounts are made in namespaces that end with their command, so removing the folder cannot reach into them.
apart=(unshare --mount --pid --mount-proc --kill-child)
"${apart[@]}" debootstrap --variant=minbase trixie root ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >bootstrap.log ||
  fail "$(tail bootstrap.log)"
cp /etc/hosts root/etc/hosts
mkdir root/checkout
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
  tar --create --directory "$checkout" --null --ignore-failed-read --files-from - | tar --extract --directory root/checkout

# The kernel's settings are read-only there, since packages apply their own as they are installed.
cat >enter <<'END'
mount --bind root root
mount -t proc proc root/proc
mount --bind -o ro root/proc/sys root/proc/sys
mount --bind -o ro /sys root/sys
mount --rbind /dev root/dev
exec chroot root env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin bash -ec "cd /checkout; $1"
END
"${apart[@]}" bash -e enter "${DEBIAN_COMMANDS:-tools/demo; tools/test}"
