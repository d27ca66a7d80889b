"""The reports of real runs, as a browser sees them."""

import base64
import re
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import browser
import matplotlib
import numpy as np
import pytest
from astropy.table import Table
from bao_surveys import TRACERS, noiseless
from double_loop import cap

from wtheta.bao import check_robustness
from wtheta.io.catalogs import write_catalog
from wtheta.io.maps import write_map, write_mask
from wtheta.mocks.synthetic import box_footprint
from wtheta.pipeline import run_analysis
from wtheta.pipeline.bao_outputs import write_bao_outputs
from wtheta.report.content import ReportContent
from wtheta.report.page import write_report
from wtheta.sphere import pixels as hp
from wtheta.survey import CountMap, Footprint, SkyMap
from wtheta.theory import PLANCK

NAME, MAP = "_</td><script>x()</script> $5 & $_ {{ 1 }} -->", "<b>$\\frac"
ALPHA = 0.9137
WEIGHTED = f"""
[survey]
mask = "mask.fits"
[[tracers]]
name = '{NAME}'
catalog = "galaxies.fits,z=Z,bin=Z:0.4:0.6"
compare_weight = "OWN"
[[tracers]]
name = "bell \\u0007"
catalog = "galaxies.fits,z=Z,bin=Z:0.6:0.8"
compare_weight = "OWN"
[weights]
maps = ['{MAP}.fits', "flat.fits"]
[measure]
bins = "log:0.3deg:3deg:5"
cross = true
jackknife = 12
"""


def run(folder, text):
    (folder / "config.toml").write_text(text)
    result = run_analysis(folder / "config.toml", folder / "out")
    return result, (folder / "out/report.html").read_text(encoding="utf-8")


def figures(page):
    return set(re.findall(r'<figure id="([a-z-]+)-\d+"', page))


def words(page):
    """What a reader sees, but for the figures."""
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S)).split())


@pytest.fixture(scope="module")
def weighted(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("weighted"), np.random.default_rng(0)
    mask = box_footprint(64, (-15, 15), (-10, 10))
    centres = hp.pixel_centres(64, mask.pixels)
    write_mask(folder / "mask.fits", mask)
    write_map(folder / f"{MAP}.fits", SkyMap(64, mask.pixels, np.sin(30 * centres[:, 1])))
    write_map(folder / "flat.fits", SkyMap(64, mask.pixels, np.ones(len(mask))))
    fine = rng.choice(hp.children(mask.pixels, 64, 2048), 20_000, replace=False)
    ra, dec = hp.lon_lat_deg(hp.pixel_centres(2048, fine))
    columns = {"Z": rng.uniform(0.4, 0.8, ra.size), "OWN": rng.uniform(0.9, 1.1, ra.size)}
    Table({"RA": ra, "DEC": dec} | columns).write(folder / "galaxies.fits")
    # LaTeX would fail on these names, and a font has no bell.
    with matplotlib.rc_context({"text.usetex": True}), pytest.warns(UserWarning, match="Glyph 7"):
        return folder / "out", *run(folder, WEIGHTED)


def with_bao(folder, *, blind):
    vector = noiseless(ALPHA, tracers=TRACERS[:1], area_deg2=40_000.0)
    robustness = check_robustness(vector, PLANCK, standard=False, blind=blind)
    mask = Footprint(1, np.arange(12), np.ones(12))
    content = ReportContent(
        vector=vector,
        coverage=mask,
        density_maps={"bin0": SkyMap(1, mask.pixels, np.zeros(12))},
        provenance={"versions": {}, "settings": {"tracers": [{"catalog": "a"}]}, "inputs": {}},
        bao=robustness.fit,
        robustness=robustness,
    )
    saved = write_bao_outputs(folder, robustness.fit, robustness)
    write_report(folder / "report.html", folder / "figures", content, saved)
    return robustness.fit, (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def unblinded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bao")
    return folder, *with_bao(folder, blind=False)


def test_a_weighted_run_shows_its_numbers_and_names(weighted):
    _, result, page = weighted
    assert figures(page) == {
        *("footprint", "density", "redshifts", "weights", "slopes", "trends"),
        *("wtheta", "wtheta-cross", "error-budget"),
    }
    text, model = words(page), result.weights[0]
    assert f"{NAME} {model['before_cut']['count']:,}" in text
    assert f"{MAP} {model['slope'][0]:+.4g}" in text
    assert f"{NAME} {result.comparisons[0].chi2_stat_sys:,.1f}" in text
    for part in (model["reason"], "is constant", "Stacked from", "measure.jackknife 12"):
        assert part in text
    assert re.search(r"mask\.fits [0-9a-f]{64}", text)
    assert "<script" not in page


def test_every_figure_is_valid_and_has_one_pdf(weighted, unblinded):
    for folder, _, page in (weighted, unblinded):
        images = re.findall(r'base64,([^"]+)"', page)
        for image in images:
            assert ElementTree.fromstring(base64.b64decode(image)).tag.endswith("svg")
        linked = sorted(folder / name for name in re.findall(r'href="([^"]+\.pdf)"', page))
        assert linked == sorted(folder.rglob("*.pdf"))
        assert len(linked) == len(images) > 5


def test_a_blind_page_does_not_give_the_distance(unblinded, tmp_path):
    def shows(page):
        numbers = np.array(re.findall(r"\d+\.\d+", words(page)), float)
        return [np.any(np.abs(numbers / each - 1) < 1e-3) for each in (fit.alpha, fit.dm_over_rd)]

    _, fit, page = unblinded
    assert fit.alpha == pytest.approx(ALPHA, abs=1e-3)
    assert shows(page) == [True, True]
    assert {"bao-feature", "bao-profile", "bao-robustness"} < figures(page)
    hidden = with_bao(tmp_path, blind=True)[1]
    assert shows(hidden) == [False, False]
    assert f"blind ± {fit.sigma:.4f}" in words(hidden)
    pdfs = [(each / "figures/wtheta.pdf").read_bytes() for each in (tmp_path, unblinded[0])]
    assert pdfs[0] != pdfs[1]


def test_a_plain_run_on_randoms_gets_the_parts_that_apply(tmp_path):
    rng = np.random.default_rng(1)
    write_catalog(tmp_path / "galaxies.fits", cap(rng, 500, 3.0, 0.0))
    write_catalog(tmp_path / "randoms.fits", cap(rng, 10_000, 3.0, 0.0))
    tables = '[survey]\nrandoms = "randoms.fits"\n[[tracers]]\ncatalog = "galaxies.fits"\n'
    page = run(tmp_path, tables + '[measure]\nbins = "lin:0.5deg:1deg:1"')[1]
    assert figures(page) == {"footprint", "density", "wtheta"}
    assert "density of the randoms" in page
    assert "no error bars" in page


def test_full_sky_counts_of_no_frame_get_a_report(tmp_path):
    pixels, rng = np.arange(12 * 16**2), np.random.default_rng(2)
    write_mask(tmp_path / "mask.fits", Footprint(16, pixels, np.ones(pixels.size), None))
    counts = CountMap(16, pixels, rng.poisson(100.0, pixels.size))
    write_map(tmp_path / "counts.fits", replace(counts, frame=None))
    tables = '[survey]\nmask = "mask.fits"\n[[tracers]]\ncounts = "counts.fits,frame=galactic"\n'
    page = run(tmp_path, tables + '[measure]\nbins = "lin:20deg:60deg:2"')[1]
    assert figures(page) == {"footprint", "density", "wtheta"}
    assert "41,253.0 deg²" in page


@pytest.mark.skipif(not browser.PROGRAM, reason="Chromium is not on the PATH")
def test_chromium_finds_no_error_and_makes_no_request(weighted, unblinded, tmp_path):
    with browser.open_tab(tmp_path / "profile") as tab:
        for folder, width in ((unblinded[0], 1280), (weighted[0], 375)):
            tab.load(page := folder / "report.html", width)
            assert tab.errors() == []
            assert tab.requests() == [page.resolve().as_uri()]
            assert tab.value("[...document.images].filter(i => i.naturalWidth).length") == len(
                list(folder.rglob("*.pdf"))
            )
            assert tab.value("document.documentElement.scrollWidth") <= width
        assert tab.value("document.querySelector('td').textContent") == NAME

        (control := tmp_path / "control.html").write_text('<img src="absent.png">')
        tab.load(control, 375)
        assert tab.errors()
        assert tab.requests()[-1].endswith("absent.png")
