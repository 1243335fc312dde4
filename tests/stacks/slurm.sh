#!/usr/bin/env bash
# A real Slurm of one node, on a loopback interface of its own: the guide, the ways in which a job ends, shards, and
# interactive allocations.
# shellcheck source=tests/stacks/machines.bash
source "$(dirname "$0")/machines.bash"
install_for slurm
isolate
begin

hostname localhost
mkdir -m 755 /run/munge /run/slurm
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
export SLURM_CONF=/run/slurm/slurm.conf
cat >$SLURM_CONF <<'END'
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
SlurmctldLogFile=/run/slurm/controller.log
SlurmdLogFile=/run/slurm/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=pmix
KillWait=5
TmpFS=/run/slurm
LaunchParameters=use_interactive_step
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=ALL Default=YES
END
# Slurm resolves names with AI_ADDRCONFIG, which wants an address other than 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
slurmctld
slurmd
is_idle() { [[ $(sinfo --noheader --format %T) == idle ]]; }
eventually is_idle

export TESTS_HAVE_SLURM=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader UCX_NET_DEVICES=lo
queue_is_empty() { [[ -z $(squeue --noheader) ]]; }
is_hung() { [[ $(mpirewind status "$1") == hung:* ]]; }

# The recording shows the hang of relax.c, and blames nobody for the end of the job.
explains_the_hang() {
  expect 1 mpirewind check "$1" --json report.json
  says "relax.c:31 in main()"
  holds '[.findings[] | [.kind, .blame]] == [["deadlock", "application"]]' report.json
}

echo "the guide"
expect 0 "$checkout/tests/end_to_end/run-page" "$build" "$checkout/docs/guides/hung-under-slurm.md"

for program in relax halo; do mpicc -g "$checkout/traces/examples/$program.c" -o $program; done
mpicc.mpich -g -w "$checkout/traces/examples/relax.c" -o relax.mpich

echo "scancel, for each way to start the recorder"
number=0
for line in "mpirewind record -o FOLDER -- srun ./relax" "srun mpirewind record -o FOLDER -- ./relax" \
  "mpirewind record -o FOLDER -- mpirun -n 5 ./relax" "mpirewind record -o FOLDER -- srun --mpi=pmi2 ./relax.mpich" \
  "LD_PRELOAD=$build/lib/libmpirewind.so MPIREWIND_DIR=FOLDER srun ./relax"; do
  echo "  $line"
  folder=cancelled-$((++number))
  job=$(sbatch --parsable --ntasks 5 --wrap "${line/FOLDER/$folder} 1e-5")
  eventually is_hung $folder
  scancel "$job"
  eventually queue_is_empty
  explains_the_hang $folder
done

echo "the time limit"
job=$(sbatch --parsable --ntasks 5 --time 1 --output limit.out --wrap "mpirewind record -o limit -- srun ./relax 1e-5")
eventually is_hung limit
scontrol update JobId="$job" EndTime=now+5
eventually queue_is_empty
grep -q "DUE TO TIME LIMIT" limit.out || fail "the job did not meet its time limit: $(<limit.out)"
explains_the_hang limit

echo "shards, as tasks and as an array"
cat >race.txt <<'END'
0: repeat 3 as i { Recv from=any ignore-status -> from=i+1 }; Recv from=4
1-4: Send to=0
END
merges_to_the_deadlock() {
  expect 3 mpirewind merge "$1"-{0,1,2}.json --json merged.json
  holds '.search.complete and .findings[0].kind == "deadlock"' merged.json
}
expect '0|3' srun --ntasks 3 --kill-on-bad-exit=0 mpirewind check race.txt --json 'task-%s.json'
merges_to_the_deadlock task
# shellcheck disable=SC2016
expect '0|3' sbatch --wait --array 0-2 --wrap 'mpirewind check race.txt --shard $SLURM_ARRAY_TASK_ID/3 --json array-%s.json'
merges_to_the_deadlock array

for allocation in "salloc --ntasks 5" "srun --ntasks 5 --pty bash" "srun --ntasks 5 --mpi=pmi2 --pty bash"; do
  echo "at the prompt of $allocation"
  rm -rf typed* ./*.json
  cat >typed.txt <<'END'
mpirewind check race.txt --json whole.json
srun --overlap --ntasks 3 mpirewind check race.txt --json 'step-%s.json' </dev/null
mpirun.mpich -n 3 mpirewind check race.txt --json 'hydra-%s.json' </dev/null
mpirewind record -o typed --hang-timeout 3 -- srun --overlap --mpi=pmix ./relax 1e-5 </dev/null; echo $? >typed.status
mpirewind record -o typed-halo -- mpirun -n 2 ./halo </dev/null
exit 0
END
  expect 0 env SHELL=/bin/bash bash -c "script --quiet --command '$allocation' /dev/null <typed.txt"
  holds '.search.complete and (.search.shards // 1) == 1' whole.json
  merges_to_the_deadlock step
  merges_to_the_deadlock hydra
  [[ $(<typed.status) == 124 ]] || fail "record gave status $(<typed.status)"
  explains_the_hang typed
  expect 0 mpirewind show typed-halo --summary
  says "launcher: exited with status 0"
done
