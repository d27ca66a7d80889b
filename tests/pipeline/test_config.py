import pytest

from wtheta.errors import InputError
from wtheta.pipeline import read_config
from wtheta.theory import PLANCK

GOOD = """
cosmology = "planck"
[survey]
mask = "mask.fits:FRACGOOD"
nz = "nz.txt"
[[tracers]]
catalog = "galaxies.fits"
[measure]
bins = "lin:0.5deg:5deg:20"
[bao]
"""


def read(tmp_path, text):
    path = tmp_path / "config.toml"
    path.write_bytes(text.encode())
    return read_config(path)


def test_defaults_and_relative_paths(tmp_path):
    config = read(tmp_path, "\ufeff" + GOOD.replace("\n", "\r\n"))
    assert config.cosmology == PLANCK
    assert config.survey.mask == f"{tmp_path}/mask.fits:FRACGOOD"
    assert config.covariance_kind == "gaussian"
    assert config.bao.options()["theta_range_deg"] == (0.5, 5.0)
    assert config.weights is None


def test_a_cosmology_table_and_whole_numbers(tmp_path):
    text = GOOD.replace('cosmology = "planck"', '[cosmology]\npreset = "planck"\nh = 0.7')
    config = read(tmp_path, text + 'damping = 5\namplitude_prior = "none"')
    assert (config.cosmology.h, config.cosmology.omega_m) == (0.7, PLANCK.omega_m)
    assert (config.bao.options()["damping"], config.bao.options()["amplitude_prior"]) == (5, None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mask =", "maks =", r"survey: There is no key 'maks' here. Did you mean mask\?"),
        ("[measure]", "[mesure]", r"no key 'mesure' here. Did you mean measure\?"),
        ("catalog =", "catalogue =", r"tracers\[0\]: .* Did you mean catalog\?"),
        ("[bao]", "[bao]\njackknife = 3", r"It belongs in \[measure\]"),
        ("[bao]", "[bao]\ndamping = 'big'", "bao.damping is 'big'.*number.*'auto'"),
        ("[bao]", "[bao]\ntheta_range = '0.5:5'", "bao.theta_range: .*unit"),
        ("[bao]", "jackknife = '10'", "measure.jackknife is '10'.*integer"),
        ("[bao]", "[covariance]\nkind = 'jackknife'", "needs jackknife = N"),
        ("[bao]", "[weights]", "no maps"),
        ("[[tracers]]", "[tracers]", "tracers is .*list"),
        ('bins = "lin:0.5deg:5deg:20"', "", "measure.bins is missing"),
        ('nz = "nz.txt"', "", "BAO fit needs cosmology.*nz"),
        ('nz = "nz.txt"', 'randoms = "r.fits"', "only one of mask, randoms"),
        ('"planck"', '"plank"', "cosmology: Give planck or mice"),
        ('cosmology = "planck"', "[cosmology]\nomega_mm = 0.3", "Did you mean omega_m"),
        ("[bao]", "[bao", "not TOML"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, GOOD.replace(old, new))
    assert "config.toml" in str(caught.value)


def test_all_the_conflicts_between_sections_are_named_at_once(tmp_path):
    text = GOOD.replace('nz = "nz.txt"', "") + "[covariance]\nkind = 'jackknife'"
    with pytest.raises(InputError) as caught:
        read(tmp_path, text)
    first, second = str(caught.value).splitlines()
    assert "config.toml: The BAO fit needs" in first
    assert "config.toml: A jackknife covariance needs" in second
