"""What the benchmark scripts share: timing a job with its peak memory, and printing a table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from tabulate import tabulate


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    output: str = ""

    def __add__(self, later: "Measurement") -> "Measurement":
        """One job after the other."""
        peak = max(self.peak_bytes, later.peak_bytes)
        return Measurement(self.seconds + later.seconds, peak, self.output + later.output)

    @property
    def peak(self) -> str:
        return f"{self.peak_bytes / 1e9:.1f} GB"


# A child's peak starts from its parent's size, so a small process stands between us and the job.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - start
with open(sys.argv[1], "w") as file:
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
sys.exit(status)
"""


def run(
    *command: object, environment: Mapping[str, object] | None = None, folder: Path | None = None
) -> Measurement:
    """The wall time, peak resident memory and output of a command. Exits if it fails."""
    words = [str(word) for word in command]
    print("$", *words, file=sys.stderr, flush=True)
    with tempfile.NamedTemporaryFile("r") as figures:
        job = subprocess.run(
            [sys.executable, "-c", _LAUNCHER, figures.name, *words],
            env=os.environ | {name: str(value) for name, value in (environment or {}).items()},
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if job.returncode:
            sys.exit(f"{job.stdout[-3000:]}\nThat command failed with status {job.returncode}.")
        seconds, peak = figures.read().split()
    unit = 1 if sys.platform == "darwin" else 1024
    return Measurement(float(seconds), int(peak) * unit, job.stdout)


def best_seconds(job: Callable[[], object], repeats: int = 1) -> float:
    """The shortest wall time of a call in this process, with the GPU's work included."""

    def now() -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter()

    times = []
    for _ in range(repeats):
        start = now()
        job()
        times.append(now() - start)
    return min(times)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Markdown, with the cells as given."""
    return tabulate(list(rows), header, tablefmt="github", disable_numparse=True)
