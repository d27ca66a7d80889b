"""A whole analysis from one configuration file."""

from wtheta.pipeline.config import Config, read_config
from wtheta.pipeline.demo import DemoResult, run_demo
from wtheta.pipeline.run import RunResult, run_analysis

__all__ = ["Config", "DemoResult", "RunResult", "read_config", "run_analysis", "run_demo"]
