from pathlib import Path

import pytest

from wtheta.errors import InputError
from wtheta.io.source import MAP_KEYS, Source, parse_source, resolve_source


def test_parts_survive_a_round_trip():
    source = parse_source("a/b.fits:DUST, Frame=Galactic,ordering=NESTED,nside=64")
    options = {"frame": "galactic", "ordering": "nest", "nside": "64"}
    assert source == Source(Path("a/b.fits"), "DUST", options)
    assert parse_source(source) == source


@pytest.mark.parametrize("name", ["a:b.fits", "a,frame=galactic", "run 12:30,v=2.fits"])
def test_a_file_that_exists_as_typed_wins(tmp_path, name):
    (path := tmp_path / name).touch()
    assert parse_source(path) == Source(path)
    resolved = resolve_source(f"{name}:X,nside=4", tmp_path)
    assert parse_source(resolved) == Source(path, "X", {"nside": "4"})


def test_an_absolute_path_stays():
    assert resolve_source("/data/m.fits:X", "configs") == "/data/m.fits:X"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("order=ring", "Did you mean ordering"),
        ("nest", "Did you mean ordering=nest"),
        ("unit=deg", "The keys are frame, ordering, nside"),
        ("frame=ecliptic", "frame=equatorial or frame=galactic"),
        ("nside=big", "power of two"),
        ("nside=2,nside=4", "twice"),
    ],
)
def test_bad_keys(options, message):
    with pytest.raises(InputError, match=message):
        parse_source(f"m.fits,{options}", MAP_KEYS)
