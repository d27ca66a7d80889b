import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from wtheta.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WTHETA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    folder = os.environ.get("WTHETA_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("WTHETA_TEST_DATA does not name the folder of public reference data")
    return Path(folder)


@pytest.fixture
def integrate_randoms(monkeypatch):
    """Take the route of large random catalogs, also for a small one."""
    monkeypatch.setattr("wtheta.measure.terms.Counted.seconds", lambda self: 100.0)


@dataclass
class CommandLine:
    capsys: pytest.CaptureFixture

    def __call__(self, *arguments):
        """Run a command, and return its status, output and notices."""
        status = main([str(argument) for argument in arguments])
        return status, *self.capsys.readouterr()

    def json(self, *arguments):
        """Run a command that must succeed, and return its JSON."""
        status, out, err = self(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    def refusal(self, *arguments):
        """Run a command that must be refused, and return its one message."""
        status, out, err = self(*arguments, "--json")
        assert (status, out) == (2, "")
        assert err.count("wtheta: error: ") == 1
        return err.split("wtheta: error: ")[1]


@pytest.fixture
def cli(capsys):
    return CommandLine(capsys)
