"""Patterns of communication, each as C for smpirun and as a text trace for mpirewind, and their simulated times."""
from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from generate import write_cluster

SIZES = (8, 8192, 1 << 20)
ROUNDS = 5


@dataclass(frozen=True)
class Pattern:
    """One round. `n` is the size in C, and `{n}` in the trace, where `{last}` is the highest rank."""

    title: str
    c: str
    trace: str
    ranks: int = 16
    epoch: str = ""  # "fence" or "lock_all" if it needs such an epoch around it, and "window" if only a window


def collective(name: str, arguments: str, keys: str = "", ranks: int = 16) -> Pattern:
    return Pattern(f"`MPI_{name}`", f"MPI_{name}({arguments}, world);", f"0-{{last}}: {name} bytes={{n}} {keys}", ranks)


def fenced(name: str, arguments: str, keys: str = "") -> Pattern:
    return Pattern(f"`MPI_{name}` on a ring, with fences", f"MPI_{name}({arguments}, win); MPI_Win_fence(0, win);",
                   f"0-{{last}}: {name} to=next bytes={{n}} {keys}; Win_fence", epoch="fence")


BLOCKS = "out, n, MPI_BYTE, in, n, MPI_BYTE"
SUM = "out, in, n / 8, MPI_DOUBLE, MPI_SUM"
ACCESS = "out, n, MPI_BYTE, next, 0, n, MPI_BYTE"
PUT = f"MPI_Put({ACCESS}, win);"
PATTERNS = (
    Pattern("Ping-pong",
            "if (rank == 1) MPI_Recv(in, n, MPI_BYTE, 0, 0, world, MPI_STATUS_IGNORE); MPI_Send(out, n, MPI_BYTE, next, 0, world);"
            "if (rank == 0) MPI_Recv(in, n, MPI_BYTE, 1, 0, world, MPI_STATUS_IGNORE);",
            "0: Send to=1 bytes={n}; Recv from=1 bytes={n}\n1: Recv from=0 bytes={n}; Send to=0 bytes={n}", 2),
    Pattern("`MPI_Sendrecv` on a ring",
            "MPI_Sendrecv(out, n, MPI_BYTE, next, 0, in, n, MPI_BYTE, prev, 0, world, MPI_STATUS_IGNORE);",
            "0-{last}: Sendrecv to=next from=prev bytes={n}"),
    collective("Bcast", "in, n, MPI_BYTE, 0", "root=0"),
    collective("Gather", f"{BLOCKS}, 0", "root=0"),
    collective("Scatter", f"{BLOCKS}, 0", "root=0"),
    collective("Allgather", BLOCKS),
    collective("Alltoall", BLOCKS, ranks=6),
    collective("Alltoall", BLOCKS),
    collective("Reduce", f"{SUM}, 0", "root=0"),
    collective("Allreduce", SUM, ranks=6),
    collective("Allreduce", SUM),
    collective("Reduce_scatter_block", SUM),
    collective("Scan", SUM),
    fenced("Put", ACCESS),
    fenced("Get", ACCESS),
    fenced("Accumulate", ACCESS + ", MPI_BOR", "op=bor"),
    Pattern("`MPI_Put` on a ring, with post and start",
            f"MPI_Win_post(before, 0, win); MPI_Win_start(after, 0, win); {PUT} MPI_Win_complete(win); MPI_Win_wait(win);",
            "0-{last}: Win_post group=prev; Win_start group=next; Put to=next bytes={n}; Win_complete; Win_wait", epoch="window"),
    Pattern("`MPI_Put` on a ring, with flushes", f"{PUT} MPI_Win_flush(next, win);",
            "0-{last}: Put to=next bytes={n}; Win_flush to=next", epoch="lock_all"),
    Pattern("`MPI_Put` on a ring, with locks", f"MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win); {PUT} MPI_Win_unlock(next, win);",
            "0-{last}: Win_lock to=next exclusive; Put to=next bytes={n}; Win_unlock to=next", epoch="window"),
    Pattern("`MPI_Put` by all under one lock",
            "if (rank > 0) { MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win); MPI_Put(out, n, MPI_BYTE, 0, 0, n, MPI_BYTE, win);"
            "MPI_Win_unlock(0, win); }",
            "1-{last}: Win_lock to=0 exclusive; Put to=0 bytes={n}; Win_unlock to=0", epoch="window"),
)

# What comes before and after the rounds, in C and in the trace.
CREATE = "MPI_Win_create(in, n, 1, MPI_INFO_NULL, world, &win);"
EPOCHS = {
    "": ("", "", "", ""),
    "window": (CREATE, "MPI_Win_free(&win);", "Win_create", "Win_free"),
    "fence": (f"{CREATE} MPI_Win_fence(0, win);", "MPI_Win_free(&win);", "Win_create; Win_fence", "Win_free"),
    "lock_all": (f"{CREATE} MPI_Win_lock_all(0, win);", "MPI_Win_unlock_all(win); MPI_Win_free(&win);",
                 "Win_create; Win_lock_all", "Win_unlock_all; Win_free"),
}

PROGRAM = """#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {{
  MPI_Comm world;
  MPI_Group all, before, after;
  MPI_Win win;
  int rank, size;
  MPI_Init(&argc, &argv);
  world = MPI_COMM_WORLD;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  int pattern = atoi(argv[1]), n = atoi(argv[2]), rounds = atoi(argv[3]);
  int next = (rank + 1) % size, prev = (rank + size - 1) % size;
  char *in = SMPI_SHARED_MALLOC((size_t)n * size), *out = SMPI_SHARED_MALLOC((size_t)n * size);
  MPI_Comm_group(world, &all);
  MPI_Group_incl(all, 1, &prev, &before);
  MPI_Group_incl(all, 1, &next, &after);
{cases}
  MPI_Finalize();
  return 0;
}}
"""


def output_of(command: str) -> str:
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def build_program() -> None:
    cases = (f"  if (pattern == {number}) {{ {EPOCHS[one.epoch][0]} while (rounds--) {{ {one.c} }} {EPOCHS[one.epoch][1]} }}"
             for number, one in enumerate(PATTERNS))
    Path("patterns.c").write_text(PROGRAM.format(cases="\n".join(cases)))
    output_of("smpicc patterns.c -o patterns")


def smpirun_s(pattern: Pattern, size: int, rounds: int) -> float:
    output = output_of(f"smpirun -no-privatize -np {pattern.ranks} -platform platform.xml -hostfile hosts"
                       " --cfg=smpi/simulate-computation:no --cfg=smpi/display-timing:yes"
                       f" ./patterns {PATTERNS.index(pattern)} {size} {rounds}")
    return float(re.findall(r"Simulated time: (\S+) seconds", output)[0])


def replay_s(tool: str, pattern: Pattern, size: int, rounds: int) -> float:
    last = pattern.ranks - 1
    parts = (line.split(": ", 1) for line in pattern.trace.format(n=size, last=last).splitlines())
    before, after = (f"0-{last}: {calls}\n" if calls else "" for calls in EPOCHS[pattern.epoch][2:])
    Path("pattern.txt").write_text(before + "".join(f"{who}: repeat {rounds} {{ {calls} }}\n" for who, calls in parts) + after)
    output_of(f"{tool} replay pattern.txt --library smpi --fabric platform.xml --ranks-per-node 1 --json report.json")
    return json.loads(Path("report.json").read_text())["replay"]["simulated_seconds"]


def round_times(tool: str) -> Iterator[tuple[Pattern, list[tuple[float, float]]]]:
    """For each size, the seconds that one more round takes in smpirun and in a replay. It writes to the working folder."""
    build_program()
    for pattern in PATTERNS:
        write_cluster(Path(), pattern.ranks)
        yield pattern, [((smpirun_s(pattern, size, 2 * ROUNDS) - smpirun_s(pattern, size, ROUNDS)) / ROUNDS,
                         (replay_s(tool, pattern, size, 2 * ROUNDS) - replay_s(tool, pattern, size, ROUNDS)) / ROUNDS)
                        for size in SIZES]
