from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from bao_surveys import TRACERS, noiseless

from wtheta.bao import fit_bao
from wtheta.bao.selection import peaks_deg
from wtheta.errors import InputError
from wtheta.report import budget_figure, correlation_figure, trends_figure
from wtheta.report.correlation import budget_rows
from wtheta.report.weights_tables import short_names
from wtheta.survey import CovarianceTerm
from wtheta.survey.datavector import STAT, SYS
from wtheta.theory import PLANCK

PAIRS = [(0, 0), (0, 1), (1, 1)]


@pytest.fixture(scope="module")
def vector():
    return noiseless(tracers=TRACERS[:2], pairs=PAIRS, area_deg2=20_000.0)


def steps(vector, raw=2.0, weighted=-0.25):
    sigma = np.sqrt(np.diag(vector.covariance))
    offsets = {"raw": raw, "weighted": weighted}
    return {key: replace(vector, w=vector.w + each * sigma) for key, each in offsets.items()}


def pixels(figure):
    figure.savefig(buffer := BytesIO(), format="raw", dpi=50)
    return buffer.getvalue()


def test_the_panels_hold_w_its_errors_and_the_steps(vector):
    upper, lower = correlation_figure(vector, steps(vector), None, pairs=[(0, 1)]).axes
    rows = vector.rows(0, 1)
    scale, sigma = 100 * vector.theta_deg[rows] ** 2, np.sqrt(np.diag(vector.covariance))[rows]
    points, _, (bars,) = upper.containers[0]
    np.testing.assert_allclose(np.array(points.get_ydata(), float), scale * vector.w[rows])
    np.testing.assert_allclose(np.ptp(bars.get_segments(), axis=1)[:, 1], 2 * scale * sigma)
    drawn = {line.get_label(): line.get_ydata() for line in lower.lines}
    np.testing.assert_allclose(drawn["raw"], 2)
    np.testing.assert_allclose(drawn["weighted"], -0.25)


def test_a_blind_figure_does_not_depend_on_w_near_the_feature(vector):
    blind = fit_bao(vector, PLANCK, blind=True)
    near = vector.theta_deg >= peaks_deg(vector, PLANCK)[vector.pairs].min(axis=1) / 2
    moved = replace(vector, w=vector.w + near * 2.0**-7)

    def drawn(data, fit):
        return pixels(correlation_figure(data, steps(data), fit, pairs=PAIRS))

    assert drawn(moved, blind) == drawn(vector, blind)
    assert drawn(moved, None) != drawn(vector, None)
    assert drawn(replace(vector, w=vector.w + ~near * 2.0**-7), blind) != drawn(vector, blind)


def test_the_budget_gives_each_part_over_the_total(vector):
    matrix = vector.covariance
    terms = {"theory": 0.64 * matrix, STAT: 0.36 * matrix, SYS: 0 * matrix}
    parts = replace(vector, covariances={key: CovarianceTerm(each) for key, each in terms.items()})
    row = budget_rows(parts, steps(parts))[1]
    assert list(row.values())[1:] == pytest.approx([0.8, 0.6, 0, 2.25, 0.25])
    first = budget_figure(parts, steps(parts)).axes[1].lines[0].get_ydata()
    np.testing.assert_allclose(first, 0.8 * np.sqrt(np.diag(matrix))[vector.rows(1, 1)])
    with pytest.raises(InputError, match="no covariance"):
        budget_figure(replace(vector, covariances={}), {})


def test_the_weights_errors_alone_make_no_error_bars(vector):
    alone = replace(vector, covariances={STAT: vector.covariances["theory"]})
    assert not correlation_figure(alone, steps(vector), None).axes[0].containers[0].has_yerr


def test_trends_are_read_off_their_own_rows_and_columns(vector):
    def trend(size, chi2):
        sides = {"before": [-size, size], "after": [0, 0]}
        return {"values": [1.0, 2.0]} | {
            when: {"overdensity": each, "sigma": [0.001] * 2, "chi2": chi2, "dof": 1}
            for when, each in sides.items()
        }

    models = [
        {"maps": ["a", "b"], "left_out": [None, None], "trends": [trend(0.01, 1), trend(0.04, 2)]},
        {"maps": ["a", "b"], "left_out": ["is constant", None], "trends": [trend(0.11, 3)]},
    ]
    first, second = trends_figure(vector, models).axes
    assert [text.get_text() for text in first.texts] == ["1.0/1", "1.0/1", "left out"]
    labels = [each.get_text().replace("\N{MINUS SIGN}", "-") for each in first.get_yticklabels()]
    ticks = zip(
        first.get_yticks().reshape(2, 3), np.array(labels, float).reshape(2, 3), strict=True
    )
    heights = second.lines[0].get_ydata().reshape(2, 3)[:, :2]
    read = [np.polyval(np.polyfit(*row, 1), y) for row, y in zip(ticks, heights, strict=True)]
    np.testing.assert_allclose(read, [[-4, 4], [-11, 11]])


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["/d/y1/g.fits", "ln(/d/y1/r.fits.gz)", "made up"], ["g", "ln(r)", "made up"]),
        (["d/g/depth.hsp:A", "d/gr/depth.hsp:A"], ["g/depth:A", "gr/depth:A"]),
        (
            ["d/a.fits", "d/a.npy", "(d/a.fits) x (d/a.npy)"],
            ["a.fits", "a.npy", "(a.fits) x (a.npy)"],
        ),
        (["/a/x", "/b/x"], ["/a/x", "/b/x"]),
    ],
)
def test_short_names_stay_distinct(names, short):
    assert short_names({"maps": names}) == short
