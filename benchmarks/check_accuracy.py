"""The estimates of wtheta check beside the real costs, on one thread.

python benchmarks/check_accuracy.py CONFIG.toml [run] [mock] [weighted_mock]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from harness import describe_machine, time_python, time_wtheta


class TimedWorker:
    """Makes the mocks here, and times the last, which finds the mask's terms stored."""

    def map(self, job, numbers):
        for number in numbers:
            start = time.process_time()
            w = job(number)
            self.seconds = time.process_time() - start
            yield number, w


def time_mock(kind, config, out):
    from wtheta.threads import set_threads

    set_threads(1)
    from wtheta.pipeline import read_config, run_mocks
    from wtheta.pipeline.validate_weights import validate_weights

    make = run_mocks if kind == "mock" else validate_weights
    make(read_config(config), 2, Path(out), workers=(worker := TimedWorker()))
    print(json.dumps(worker.seconds))


def main(config, *kinds):
    print(describe_machine())
    check = time_wtheta("check", config)
    print(f"check: {check.cpu:.1f} s, {check.peak_gb:.2f} GB. {check.output['cost']['steps']}")
    for kind in kinds or ("run", "mock"):
        with tempfile.TemporaryDirectory() as out:
            if kind == "run":
                seconds = (real := time_wtheta("run", config, "--out", out)).cpu
            else:
                arguments = (__file__, "--child", kind, config, f"{out}/mocks")
                seconds = (real := time_python(*arguments, WTHETA_CACHE=f"{out}/store")).output
        estimate = check.output["cost"][kind]
        print(
            f"{kind}: {estimate['cpu_seconds']:.1f} s estimated, {seconds:.1f} s taken; "
            f"{estimate['memory_gb']:.2f} GB estimated, {real.peak_gb:.2f} GB taken"
        )


if __name__ == "__main__":
    time_mock(*sys.argv[2:]) if sys.argv[1] == "--child" else main(*sys.argv[1:])
