"""The papers' validation, on mocks of the survey that a configuration describes."""

from dataclasses import dataclass
from pathlib import Path

from wtheta.debias.validation import WeightsValidation
from wtheta.errors import InputError
from wtheta.io.folder import OutputFolder
from wtheta.io.mockfolder import THEORY, read_mocks
from wtheta.io.vectors import read_data_vector
from wtheta.limits import check_mock_count
from wtheta.pipeline.config import Config, as_config
from wtheta.pipeline.ensemble import run_mocks
from wtheta.pipeline.executors import Workers
from wtheta.pipeline.inputs import input_files
from wtheta.pipeline.validate_bao import BaoValidation, validate_bao
from wtheta.pipeline.validate_weights import validate_weights, write_weights_validation

FORMAT, VERSION, MANIFEST = "wtheta-validation", 1, "validation.json"
BAO, WEIGHTS, MOCKS, WEIGHTED_MOCKS = "bao", "weights", "mocks", "weighted-mocks"


@dataclass(frozen=True, eq=False)
class Validation:
    """Of the steps that the configuration has."""

    n: int
    bao: BaoValidation | None
    weights: WeightsValidation | None

    def summary(self) -> dict[str, object]:
        parts = [part.summary() for part in (self.bao, self.weights) if part]
        return {"n": self.n} | {key: value for part in parts for key, value in part.items()}


def run_validation(
    config: Config | str | Path, n: int, out: str | Path, *, workers: Workers | None = None
) -> Validation:
    """Analyse n realisations, and write the tables and figures to `out`.

    The mocks are kept there, so a second run makes only those that are missing.
    """
    config, out = as_config(config), Path(out)
    if not (config.bao or config.weights):
        raise InputError(
            "There is nothing to validate. Add [bao] or [weights] to the configuration."
        )
    check_mock_count(n, least=2)
    names = {"manifest": MANIFEST, "format_name": FORMAT}
    folder = OutputFolder(out, (BAO, WEIGHTS), input_files(config), **names, format_version=VERSION)
    bao = weights = None
    with folder.drafts() as drafts:
        if config.weights:
            weights = validate_weights(config, n, out / WEIGHTED_MOCKS, workers)
            write_weights_validation(drafts / WEIGHTS, weights)
        if config.bao:
            run_mocks(config, n, out / MOCKS, workers=workers)
            (drafts / BAO).mkdir()
            theory = read_data_vector(out / MOCKS / THEORY)
            bao = validate_bao(config, theory, read_mocks(out / MOCKS, n), drafts / BAO)
        result = Validation(n, bao, weights)
        folder.publish(drafts, {"settings": config.model_dump(mode="json"), **result.summary()})
    return result
