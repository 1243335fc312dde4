"""Measure mpirewind against its targets, beside smpirun and EZTrace. docs/performance.md explains each row."""
from __future__ import annotations

import argparse
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from generate import HALO_CALLS_A_STEP, SHAPES, write_simgrid_halo
from patterns import round_times

HERE = Path(__file__).resolve().parent
MPIRUN = str(HERE.parent / "end_to_end/bin/mpirun")
MIB = 1 << 20
USUAL_OPEN_FILES = 1024


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mib: float
    output: str


def measure(command: list[str], status: int = 0, open_files: int | None = None) -> Cost:
    def limit_open_files() -> None:
        if open_files:
            resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))

    with tempfile.TemporaryFile("w+") as log:
        start = time.monotonic()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, preexec_fn=limit_open_files)
        _, ending, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(ending)
        log.seek(0)
        cost = Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / 1024, log.read())
    if child.returncode != status:
        sys.exit(f"{' '.join(command)} ended with status {child.returncode}:\n{cost.output[-1000:]}")
    return cost


def quickest(command: list[str], runs: int = 3) -> Cost:
    return min((measure(command) for _ in range(runs)), key=lambda cost: cost.cpu_s)


def row(what: str, measured: str, target: str, met: bool) -> None:
    print(f"| {what} | {measured} | {target} | {'yes' if met else '**no**'} |", flush=True)


def size_of(folder: str) -> int:
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def generated(tool: str, shape: str, size: int) -> str:
    Path("trace.txt").write_text(SHAPES[shape](size))
    measure([tool, "convert", "trace.txt", "-o", "generated.trace"])
    return "generated.trace"


def peers(tool: str) -> None:
    Path("doubling.toml").write_text('extends = "smpi"\n[collective.allreduce]\nrules = [{ use = ["recursive-doubling"] }]\n')
    for ranks, steps, check_target, replay_target in (
        (16, 10_000, 100, 1.2), (256, 400, 250, 1.5), (1024, 60, 500, 2.5), (4096, 12, 1200, 8),
    ):
        write_simgrid_halo(Path(), ranks, steps)
        peer = measure(f"smpirun -no-privatize -np {ranks} -platform platform.xml -hostfile hosts -replay list.txt"
                       " --cfg=smpi/allreduce:rdb".split())
        measure([tool, "convert", "list.txt", "-o", "halo.trace"])
        check = quickest([tool, "check", "halo.trace", "--require-complete"])
        replay = measure([tool, *"replay halo.trace --library doubling.toml --fabric platform.xml --ranks-per-node 1 --json -".split()])
        calls = ranks * steps * HALO_CALLS_A_STEP
        for name, cost, target in (("check", check, check_target), ("replay", replay, replay_target)):
            ratio = peer.cpu_s / cost.cpu_s
            row(f"`{name}` against `smpirun -replay`, {ranks:,} ranks",
                f"{ratio:.3g}× ({calls / cost.cpu_s:,.0f} against {calls / peer.cpu_s:,.0f} calls/s)", f"{target:g}×",
                ratio >= target)
        peer_time = float(re.findall(r"Simulation time (\S+)", peer.output)[0])
        error = abs(json.loads(replay.output)["replay"]["simulated_seconds"] / peer_time - 1)
        row(f"Simulated time off smpirun's, {ranks:,} ranks", f"{error:.2%}", "1%", error <= 0.01)


def patterns(tool: str) -> None:
    for pattern, times in round_times(tool):
        cells = (f"{own * 1e6:,.1f} / {peer * 1e6:,.1f}" for peer, own in times)
        error = max((own / peer - 1 for peer, own in times), key=abs)
        row(f"{pattern.title}, {pattern.ranks} ranks", f"{'; '.join(cells)} µs; at worst {error:+.1%}", "1%", abs(error) <= 0.01)


def build_self_send() -> None:
    measure(["mpicc.openmpi", "-O2", "-g", str(HERE / "self_send.c"), "-o", "in_c"])
    measure(["mpif90.openmpi", "-O2", "-g", str(HERE / "self_send.f90"), "-o", "in_fortran"])


def launch(ranks: int, program: list[str], tracer: str = "") -> Cost:
    """Runs a program alone, under EZTrace or under the mpirewind at the path `tracer`. Its trace goes to `trace`."""
    shutil.rmtree("trace", ignore_errors=True)
    if tracer == "eztrace":
        return measure([MPIRUN, "-n", str(ranks), "eztrace", "-t", "openmpi", "-o", "trace", *program])
    return measure([*([tracer, "record", "-o", "trace", "--"] if tracer else []), MPIRUN, "-n", str(ranks), *program])


def recorder(tool: str) -> None:
    calls = 3_000_000
    build_self_send()

    def call_ns(program: str, tracer: str = "") -> float:
        outputs = (launch(1, [program, str(calls)], tracer).output for _ in range(5))
        return min(float(re.findall(r"ns a call: (\S+)", output)[0]) for output in outputs)

    plain = call_ns("./in_c")
    peer = call_ns("./in_c", "eztrace") - plain
    added = call_ns("./in_c", tool) - plain
    size = size_of("trace") / calls
    fortran = call_ns("./in_fortran", tool) - call_ns("./in_fortran")
    row("Time added to a call from C", f"{added:.0f} ns (EZTrace: {peer:.0f} ns)", f"{peer / 4:.0f} ns", added <= peer / 4)
    row("Time added to a call from Fortran", f"{fortran:.0f} ns", f"{2 * added:.0f} ns", fortran <= 2 * added)
    row("Recording of a regular loop", f"{size:.1f} bytes a call", "4", size <= 4)


def applications(tool: str) -> None:
    """Times are those that the programs report for their work, so they leave out the start of the job."""
    shutil.copy(HERE / "hpccinf.txt", ".")
    lammps = ["lmp", "-in", str(HERE / "in.lj"), "-log", "none"]

    def loop_s(run: Cost) -> float:
        return float(re.findall(r"Loop time of (\S+)", run.output)[0])

    def lammps_s(tracer: str) -> float:
        return loop_s(launch(2, lammps, tracer))

    def hpcc_s(tracer: str) -> float:
        return float(max(re.findall(r"^real (\S+)", launch(2, ["bash", "-c", "time -p hpcc"], tracer).output, re.M), key=float))

    for name, seconds, target in (("LAMMPS", lammps_s, 0.01), ("hpcc", hpcc_s, 0.03)):
        plain, recorded = zip(*((seconds(""), seconds(tool)) for _ in range(7)))
        overhead = min(recorded) / min(plain) - 1
        noise = statistics.median(plain) / min(plain) - 1
        row(f"Time added to {name}, 2 ranks", f"{overhead:+.1%} of {min(plain):.2f} s (noise {noise:.1%})", f"{target:.0%}",
            overhead <= target)
    launch(2, lammps, tool)
    job = [MPIRUN, "-n", "2", *lammps]
    rerun = [tool, "rerun", "trace", "--", *job]
    plain, repeated = zip(*((loop_s(measure(job)), loop_s(measure(rerun))) for _ in range(7)))
    overhead = min(repeated) / min(plain) - 1
    row("Time added to LAMMPS by `rerun`, 2 ranks", f"{overhead:+.1%} of {min(plain):.2f} s", "10%", overhead <= 0.1)
    launch(2, lammps, "eztrace")
    peer = size_of("trace")
    launch(2, lammps, tool)
    own = size_of("trace")
    row("Recording of LAMMPS", f"{own / peer:.0%} of EZTrace's {peer / MIB:.1f} MiB", "33%", own <= peer / 3)


def scale(tool: str) -> None:
    cost = measure([tool, "check", generated(tool, "hung", 1_048_576)], status=1, open_files=USUAL_OPEN_FILES)
    lines = cost.output.count("\n")
    row("`check` of a hung run of 1,048,576 ranks", f"{cost.cpu_s:.1f} s, {cost.peak_mib:,.0f} MiB, {lines} lines",
        "30 s, 4 GiB, one screen", cost.cpu_s < 30 and cost.peak_mib < 4096 and lines <= 40)


def length(tool: str) -> None:
    def check_row(what: str, trace: str) -> None:
        cost = measure([tool, "check", trace])
        row(f"`check` of {what}", f"{cost.cpu_s:.1f} s, {cost.peak_mib:,.0f} MiB", "100 MiB", cost.peak_mib < 100)

    build_self_send()
    for calls, words in ((100_000_000, "100 million"), (1_000_000_000, "a billion")):
        shutil.rmtree("trace", ignore_errors=True)
        measure([tool, "record", "-o", "trace", "--max-size", "16GiB", "--", MPIRUN, "-n", "1", "./in_c", str(calls)])
        check_row(f"{words} calls, as a recording", "trace")
        measure([tool, "convert", "trace", "-o", "long.trace"])
        check_row(f"{words} calls, as a native file", "long.trace")
    check_row("a master and three workers, 10 million calls", generated(tool, "farm", 2_500_000))
    cost = measure([tool, "replay", generated(tool, "ranks", 16), "--cycles", "100000000"])
    row("`replay --cycles 100000000` of 16 ranks", f"{cost.cpu_s:.1f} s", "2 s", cost.cpu_s <= 2)


def tenfold(tool: str) -> None:
    for shape, size in (("calls", 1_000_000), ("ranks", 4096), ("pending", 100_000), ("unexpected", 100_000),
                        ("communicators", 20_000), ("farm", 25_000)):
        small, large = (quickest([tool, "check", generated(tool, shape, n)]) for n in (size, 10 * size))
        time_ratio, memory_ratio = large.cpu_s / small.cpu_s, large.peak_mib / small.peak_mib
        row(f"`check`, {shape} from {size:,} to {10 * size:,}",
            f"{time_ratio:.1f}× time (to {large.cpu_s:.2f} s), {memory_ratio:.1f}× memory (to {large.peak_mib:,.0f} MiB)",
            "14×", max(time_ratio, memory_ratio) <= 14)


PARTS: dict[str, Callable[[str], None]] = {
    part.__name__: part for part in (peers, patterns, recorder, applications, scale, length, tenfold)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mpirewind", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    tool = str(options.mpirewind.resolve())
    os.environ["OMP_NUM_THREADS"] = "1"
    print("| What | Measured | Target | Met |\n| --- | --- | --- | --- |")
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            PARTS[part](tool)


if __name__ == "__main__":
    main()
