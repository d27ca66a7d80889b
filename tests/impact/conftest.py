import pytest
from toy_universe import use_toy_universe


@pytest.fixture
def toy(monkeypatch, tmp_path):
    """Work in an empty folder, with a formula in place of CAMB."""
    use_toy_universe(monkeypatch)
    monkeypatch.chdir(tmp_path)
    return tmp_path
