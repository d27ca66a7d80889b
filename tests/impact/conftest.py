import pytest
from toy_universe import toy_table


@pytest.fixture
def toy(monkeypatch, tmp_path):
    """Work in an empty folder, with a formula in place of CAMB."""
    monkeypatch.setattr("wtheta.impact.matter._table", toy_table)
    monkeypatch.setattr("wtheta.impact.matter._ELL_STEPS", {2: 0.6, 20_000: 0})
    monkeypatch.chdir(tmp_path)
    return tmp_path
