"""Whole analyses and sets of mocks, from one configuration file."""

from wtheta.pipeline.config import Config, read_config
from wtheta.pipeline.demo import DemoResult, run_demo
from wtheta.pipeline.ensemble import Ensemble, import_mocks, measure_mocks, run_mocks
from wtheta.pipeline.executors import DaskWorkers, LocalWorkers, Workers
from wtheta.pipeline.run import RunResult, run_analysis

__all__ = [
    "Config",
    "DaskWorkers",
    "DemoResult",
    "Ensemble",
    "LocalWorkers",
    "RunResult",
    "Workers",
    "import_mocks",
    "measure_mocks",
    "read_config",
    "run_analysis",
    "run_demo",
    "run_mocks",
]
