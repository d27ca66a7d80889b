"""Timing whole commands, and describing the machine."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Timing:
    cpu: float
    wall: float
    peak_gb: float
    output: dict


def time_python(*arguments, **environment):
    """Run Python in a new process. It must print one JSON object."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    peak_gb = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    wall = time.perf_counter() - start
    return Timing(usage.ru_utime + usage.ru_stime, wall, peak_gb, json.loads(output))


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
