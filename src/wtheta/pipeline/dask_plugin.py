"""What gives a job to every Dask worker as it joins. This module needs the cluster extra."""

from distributed import WorkerPlugin

from wtheta.pipeline.executors import Job, hold


class JobPlugin(WorkerPlugin):
    def __init__(self, key: str, job: Job) -> None:
        self.key, self.job = key, job

    def setup(self, worker: object) -> None:
        hold(self.key, self.job)

    def teardown(self, worker: object) -> None:
        hold(self.key, None)
