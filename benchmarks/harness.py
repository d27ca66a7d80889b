"""Timing whole commands, and describing the machine."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts from its parent's, so the parent must be small.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss)
"""


@dataclass
class Timing:
    cpu: float
    wall: float
    peak_gb: float
    output: dict


def time_python(*arguments, **environment):
    """Run Python in a new process. It must print one JSON object."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    *output, usage = subprocess.check_output(command, env=os.environ | environment).splitlines()
    cpu, wall, peak = map(float, usage.split())
    peak_gb = peak / (2**30 if sys.platform == "darwin" else 2**20)
    return Timing(cpu, wall, peak_gb, json.loads(b"".join(output)))


def time_wtheta(*arguments, threads=1, store=None, repeats=1):
    """The median run of a command. Each starts with no mask terms, unless `store` is given."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as empty:
            options = ("--json", "--threads", threads)
            runs.append(
                time_python("-m", "wtheta", *arguments, *options, WTHETA_CACHE=str(store or empty))
            )
    return sorted(runs, key=lambda run: run.wall)[len(runs) // 2]


def describe_machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor()
    return f"{processor}, {os.cpu_count()} CPUs, Python {platform.python_version()}"
