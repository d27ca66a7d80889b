import re
import tomllib
from pathlib import Path

import pytest

from wtheta.pipeline import Config, write_template

OPTIONAL, EVERY = (re.compile(rf"^{marks} (?=\w+ = |\[)", re.MULTILINE) for marks in ("#", "##?"))


@pytest.fixture
def text(tmp_path):
    write_template(tmp_path / "new.toml")
    return (tmp_path / "new.toml").read_text()


def load(text):
    return Config.model_validate(tomllib.loads(text))


def assert_complete(model, table):
    assert set(table) == set(model.model_fields), model.place
    for key, section in model.subsections().items():
        assert_complete(section, table[key][0] if key == "tracers" else table[key])


def test_it_has_every_key_and_is_valid_with_all_the_optional_ones(text):
    assert_complete(Config, tomllib.loads(EVERY.sub("", text)))
    assert load(OPTIONAL.sub("", text)).measure.jackknife == 100


def test_each_optional_key_is_valid_alone_and_shows_its_default_or_says_otherwise(text):
    def effect(config):
        return config.model_dump(exclude={"bao"}), config.bao.options(), config.bao.robustness

    lines = [line for line in text.splitlines() if OPTIONAL.match(line)]
    assert len(lines) > 30
    for line in lines:
        is_default = effect(load(text.replace(line, line[2:]))) == effect(load(text))
        assert is_default == ("e.g." not in line), line


@pytest.mark.parametrize(
    ("used", "removed"),
    [
        ("randoms randoms_weight", r"mask =.*|\[weights\]|maps =.*"),
        (r"\[survey.box nside ra_deg dec_deg holes hole_radius_arcmin least_coverage", "mask =.*"),
        ("counts photo_z photo_z_error file mocks slopes", "catalog =.*|nz =.*"),
    ],
)
def test_the_alternatives_are_valid_in_their_places(text, used, removed):
    changed = re.sub(rf"^(?:{removed})", "", text, flags=re.MULTILINE)
    changed, count = re.subn(rf"^## (?=({used.replace(' ', '|')})\b)", "", changed, flags=re.M)
    assert count == len(used.split())
    assert load(changed) != load(text)


def test_the_manual_names_every_key():
    def keys(model):
        return {*model.model_fields}.union(*map(keys, model.subsections().values()))

    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    assert keys(Config) <= set(re.findall(r"`\[*(?:survey\.)?(\w+)\]*`", page))


def test_init_never_overwrites(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.json("init") == {"file": "config.toml"}
    Path("config.toml").write_text("mine")
    Path("link.toml").symlink_to("gone")
    for name in ("config.toml", "link.toml", "."):
        assert "exists" in cli.refusal("init", name)
    assert "Cannot write" in cli.refusal("init", "config.toml/below.toml")
    assert Path("config.toml").read_text() == "mine"
    assert {each.name for each in Path().iterdir()} == {"config.toml", "link.toml"}
