#!/usr/bin/env python3
"""Generate traces of any size: `generate.py SHAPE N` prints one in the text format."""
from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from pathlib import Path

HALO_CALLS_A_STEP = 10
CLUSTER = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
<cluster id="c" prefix="h" suffix="" radical="0-{last}" speed="1Gf" bw="12.5GBps" lat="1us" sharing_policy="SPLITDUPLEX"/>
</platform>
"""


def write_cluster(folder: Path, ranks: int) -> None:
    (folder / "hosts").write_text("".join(f"h{rank}\n" for rank in range(ranks)))
    (folder / "platform.xml").write_text(CLUSTER.format(last=ranks - 1))


def write_simgrid_halo(folder: Path, ranks: int, steps: int) -> None:
    """A halo exchange on a square torus with uneven work and an Allreduce, with all that smpirun needs to replay it."""
    side = math.isqrt(ranks)
    for rank in range(ranks):
        row, column = divmod(rank, side)
        neighbours = [row * side + (column + shift) % side for shift in (1, -1)]
        neighbours += [(row + shift) % side * side + column for shift in (1, -1)]
        step = "".join(f"{rank} {verb} {peer} 0 8192 6\n" for verb in ("irecv", "isend") for peer in neighbours)
        step += f"{rank} waitall 8\n{rank} allreduce 8 0 6\n"
        work_ns = (1000 + (rank * 7919 + turn * 104729 + rank * turn * 31) % 9973 for turn in range(steps))
        body = "".join(f"{rank} sleep {work}e-9\n{step}" for work in work_ns)
        (folder / f"{rank}.txt").write_text(f"{rank} init\n{body}{rank} finalize\n")
    (folder / "list.txt").write_text("".join(f"{rank}.txt\n" for rank in range(ranks)))
    write_cluster(folder, ranks)


def halo(ranks: int, steps: int) -> str:
    """Each rank exchanges with four others. The times take as many bytes as those of a real recording."""
    peers = ["next", "prev", "(rank+4)%size", "(rank-4)%size"]
    calls = [f"Irecv from={peer} bytes=8192" for peer in peers] + [f"Isend to={peer} bytes=8192" for peer in peers]
    calls += ["Waitall", "Allreduce bytes=8"]
    body = "".join(f"  {call} after=300ns took=900ns @halo.c:{line}:step\n" for line, call in enumerate(calls, 20))
    return f"0-{ranks - 1}: repeat {steps} {{\n{body}}}\n"


def hung(ranks: int) -> str:
    """After ten steps two ranks wait for each other, and all others wait for them."""
    middle = ranks // 2
    return (
        halo(ranks, 10)
        + f"{middle}: Recv from=next @io.c:7:save -> unfinished\n{middle + 1}: Recv from=prev @io.c:7:save -> unfinished\n"
        + f"0-{middle - 1},{middle + 2}-{ranks - 1}: Barrier @io.c:9:save -> unfinished\n"
    )


def pending(requests: int) -> str:
    """The messages come in the reverse order of the receives."""
    return (
        f"0: repeat {requests} as i {{ Irecv from=1 tag=i%30000 }}; Barrier; Waitall\n"
        f"1: Barrier; repeat {requests} as i {{ Send to=0 tag=({requests - 1}-i)%30000 }}\n"
    )


def unexpected(messages: int) -> str:
    """The receives come in the reverse order of the messages."""
    return (
        f"1: repeat {messages} as i {{ Isend to=0 tag=i%30000 }}; Barrier; Waitall\n"
        f"0: Barrier; repeat {messages} as i {{ Recv from=1 tag=({messages - 1}-i)%30000 }}\n"
    )


def communicators(count: int) -> str:
    """All are alive at once."""
    return f"0-3: repeat {count} {{ Comm_dup -> c; Barrier c }}; repeat {count} {{ Comm_free }}\n"


def farm(tasks: int) -> str:
    """A master takes each result from any of three workers, and gives that one its next task."""
    return "".join(
        f"0: repeat {rounds} {{ repeat 3 as w {{ Recv from=any @m.c:1 -> from=w+1; Send to=w+1 tag={tag} @m.c:{1 + tag} }} }}\n"
        f"1-3: repeat {rounds} {{ Send to=0 @w.c:1; Recv from=0 tag=any @w.c:2 -> tag={tag} }}\n"
        for rounds, tag in ((tasks // 3, 1), (1, 2))
    )


SHAPES: dict[str, Callable[[int], str]] = {
    "calls": lambda calls: halo(64, calls // (64 * HALO_CALLS_A_STEP)),
    "ranks": lambda ranks: halo(ranks, 20),
    "hung": hung,
    "pending": pending,
    "unexpected": unexpected,
    "communicators": communicators,
    "farm": farm,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("n", type=int)
    options = parser.parse_args()
    print(SHAPES[options.shape](options.n), end="")
