"""The CPU time and the size of a run's report. A FOLDER keeps the long stages for the next time.

Usage: python benchmarks/report_speed.py [FOLDER]
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import describe_machine

from wtheta.pipeline import results, run, run_analysis, run_demo

EXAMPLE = Path(__file__).parents[1] / "examples/des-y1-redmagic.toml"
SURVEYS = {"demo": run_demo, "des-y1-redmagic": lambda out: run_analysis(EXAMPLE, out)}
seconds = Counter()


def clock(module, name):
    function = getattr(module, name)

    def timed(*arguments, **options):
        seconds[name] -= time.process_time()
        function(*arguments, **options)
        seconds[name] += time.process_time()

    setattr(module, name, timed)


if __name__ == "__main__":
    clock(run, "write_results")
    clock(results, "save_data_vector")
    print(describe_machine())
    with tempfile.TemporaryDirectory() as temporary:
        for name, analyse in SURVEYS.items():
            seconds.clear()
            analyse(out := Path(sys.argv[1] if sys.argv[1:] else temporary) / name)
            cpu = seconds["write_results"] - seconds["save_data_vector"]
            print(f"{name}: {cpu:.1f} CPU s, {(out / results.REPORT).stat().st_size / 1e6:.1f} MB")
