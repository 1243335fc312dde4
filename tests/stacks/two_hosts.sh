#!/usr/bin/env bash
# Two hosts, `near` and `far`, which are namespaces of this machine with a cable between them. They share the file
# system, and have their own names, process ids and clocks.
# shellcheck disable=SC2029
# shellcheck source=tests/stacks/machines.bash
source "$(dirname "$0")/machines.bash"
install_for hosts
isolate
begin

own_etc() {
  mkdir /run/"$1"{,-work}
  mount -t overlay overlay -o "lowerdir=/etc,upperdir=/run/$1,workdir=/run/$1-work" /etc
}
mount -t sysfs sysfs /sys # UCX finds the interfaces there
hostname near
own_etc near
printf '%s\n' '127.0.0.1 localhost' '10.0.0.1 near' '10.0.0.2 far' >/run/hosts
mount --bind /run/hosts /etc/hosts

unshare --net --uts --mount --ipc --pid --time --monotonic 987654 --boottime 987654 --mount-proc --kill-child \
  bash -c 'touch /run/booted && while sleep 1000; do :; done' &
eventually test -e /run/booted
far=$(pgrep --parent $!)
ip link add cable type veth peer name cable netns "$far"
ip address add 10.0.0.1/24 dev cable
ip link set cable up

# As ssh does, it passes no environment.
mkdir /run/bin
cat >/run/bin/ssh <<END
#!/bin/bash
while [[ \$1 == -* ]]; do shift; done
shift
exec env -i PATH="$PATH" HOME=/root FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 \\
  nsenter --all --target $far --wdns="$scratch" bash -c "\$*"
END
chmod +x /run/bin/ssh
PATH=/run/bin:$PATH
# A time namespace leaves the time of day alone, so there libfaketime shifts that.
ssh far "$(declare -f own_etc); hostname far && ip link set lo up && ip address add 10.0.0.2/24 dev cable &&
  ip link set cable up && mount -t tmpfs tmpfs /dev/shm && umount /sys && mount -t sysfs sysfs /sys &&
  own_etc far && mount --bind /run/hosts /etc/hosts &&
  echo +0 >/etc/faketimerc && echo /usr/lib/*/faketime/libfaketimeMT.so.1 >/etc/ld.so.preload"
set_far_clock() {
  ssh far "echo $1 >/etc/faketimerc"
  local error=$(($(ssh far date +%s) - $(date +%s) - $1))
  ((error * error <= 9)) || fail "the far clock is not set"
}

open_mpi=(env EVENT_NOEPOLL=1 mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none
  --mca mpi_yield_when_idle 1 --mca pml ob1 --mca btl "self,vader,tcp" --mca plm_rsh_agent /run/bin/ssh)
mpich=(env UCX_NET_DEVICES=cable /usr/bin/mpirun.mpich -launcher ssh -launcher-exec /run/bin/ssh -iface cable)
for mpi in openmpi mpich; do
  for source in traces/examples/{halo,relax}.c tests/recording/programs/endings.c; do
    mpicc.$mpi -g -w -pthread "$checkout/$source" -o "$(basename "$source" .c).$mpi"
  done
done
mpicc.openmpi -g "$checkout/tests/stacks/programs/apart.c" -o apart
ompi-server --no-daemonize --report-uri names &
eventually test -s names
apart=("${open_mpi[@]}" --ompi-server "file:$scratch/names" -n 1 ./apart)
is_hung() { [[ $(mpirewind status "$1") == hung:* ]]; }

# meet FOLDER SERVER CLIENT ARGUMENT...: two jobs that are started apart, the client on the far host.
meet() {
  timeout -k 5 100 mpirewind record -o "$1" --hang-timeout 8 -- "${apart[@]}" "$2" "${@:4}" &
  eventually compgen -G "$1/run-*"
  expect '0|124' ssh far mpirewind record -o "$1" --join --hang-timeout 8 -- "${apart[@]}" "$3" "${@:4}"
  wait $! || true
}

for skew in +3600 -3600 +0; do
  echo "the far clock is off by $skew s"
  set_far_clock $skew
  mkdir "at$skew"
  in=at$skew

  echo "  a job that finishes"
  expect 0 mpirewind record -o $in/halo -- "${open_mpi[@]}" --host near,far ./halo.openmpi
  expect 1 mpirewind check $in/halo
  says "Open MPI 4.1 TCP (recorded here)"

  echo "  a job that hangs, as both hosts see it"
  timeout -k 5 100 mpirewind record -o $in/relax -- "${mpich[@]}" -hosts near:2,far:3 -n 5 ./relax.mpich 1e-5 >/dev/null 2>&1 &
  eventually is_hung $in/relax
  expect 1 ssh far mpirewind status $in/relax
  kill $!
  wait $! || true
  expect 1 mpirewind check $in/relax --json report.json
  holds '[.findings[] | [.kind, .blame]] == [["deadlock", "application"]]' report.json

  echo "  a rank that quits long before record, on another host than rank 0, ends the job"
  expect 124 mpirewind record -o $in/quits --hang-timeout 3 -- "${open_mpi[@]}" --enable-recovery \
    --mca orte_allowed_exit_without_sync 1 --mca orte_abort_on_non_zero_status 0 \
    -n 1 --host far ./endings.openmpi exits : -n 1 --host near ./endings.openmpi exits
  expect 0 mpirewind show $in/quits --ranks 1
  says "rank 1 on near"
  says "exited with status 7"

  echo "  a client and a server, MPI_Comm_join, and a child on the other host"
  meet $in/port serves connects $in/port.name
  meet $in/socket listens joins 10.0.0.1
  expect 0 mpirewind record -o $in/child -- "${open_mpi[@]}" --host near,far -n 1 ./apart spawns far
  for met in port socket child; do
    expect 0 mpirewind check $in/$met
    expect 0 mpirewind show $in/$met --summary
    says "2 processes in 2 jobs on 2 hosts"
  done
  meet $in/stuck serves connects $in/stuck.name stuck
  expect 1 mpirewind check $in/stuck
  says "error[deadlock]: ranks 0 and 1:0"
done

echo "calibrate finds the limit of each path"
set_far_clock +3600
expect 0 mpirewind calibrate -o two.toml --compiler mpicc.openmpi -- "${open_mpi[@]}" --mca btl_tcp_eager_limit 50000 \
  --host near:2,far:1 -n 3
says "shared memory  eager up to 4,040 B"
says "network        eager up to 49,944 B"
expect 0 mpirewind replay at+3600/halo --library two.toml
