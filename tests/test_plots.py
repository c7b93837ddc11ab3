"""The plots draw the results' own numbers."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import plsim
from plsim.report.axes import MAX_POINTS
from plsim.simulation import draw

NAMES = ["$x$", r"$\frac{$", "_hidden"]


@pytest.fixture(scope="module")
def result():
    data = draw("sine", 0)
    X = pd.DataFrame(data.X).add_prefix("x")
    X = X.rename(columns=dict(zip(["x0", "x2", "x4"], NAMES, strict=True)))
    return plsim.fit(data.y, data.Z, X).infer()


@pytest.fixture
def ax():
    return Figure().subplots()


def test_link(result, ax):
    fit = result.fit
    assert fit.plot.link(ax) is ax
    points, band = ax.collections
    # The points are the working model's, which is close to the sparse fit here.
    assert np.abs(points.get_offsets().T - [fit.index, fit.partial_residuals]).max() < 0.2
    u, curve = ax.lines[0].get_data()
    assert np.abs(curve - 2 * np.sin(u))[np.abs(u) < 1.5].max() < 0.3
    np.testing.assert_allclose(curve, fit.link_band(u, centered=True).estimate)
    assert band.get_paths()[0].contains_point((0, fit.link(0)))
    assert not band.get_paths()[0].contains_point((0, fit.link(0) + 0.5))


def test_path_and_bandwidth_mark_the_choice(result, ax):
    fit = result.fit
    assert fit.plot.path(ax) is ax
    assert ax.lines[-1].get_xdata()[0] == fit.lam
    np.testing.assert_allclose(ax.figure.axes[1].lines[0].get_ydata(), fit.path.criterion)
    curve, mark = fit.plot.bandwidth(Figure().subplots()).lines
    assert curve.get_xdata()[curve.get_ydata().argmin()] == pytest.approx(mark.get_xdata()[0])


@pytest.mark.parametrize("kind", ["fitted", "index", "qq"])
def test_residuals(result, ax, kind):
    fit = result.fit
    x, y = fit.plot.residuals(ax, kind=kind).collections[0].get_offsets().T
    np.testing.assert_allclose(y, np.sort(fit.residuals) if kind == "qq" else fit.residuals)
    if kind != "qq":
        np.testing.assert_allclose(x, fit.index if kind == "index" else fit.fitted_values)


def test_forest_draws_findings_and_not_lucky_nulls(result, ax):
    assert result.plot.forest(ax, level=0.9) is ax
    in_index = result.part == "index"
    for panel, wanted in zip(
        ax.figure.axes, (~in_index & (result.sparse != 0), in_index), strict=True
    ):
        drawn = np.array(panel.collections[0].get_segments())[:, :, 0]
        np.testing.assert_allclose(drawn, result.conf_int(0.9)[wanted])


def test_manhattan(result, ax):
    assert result.plot.manhattan(ax) is ax
    heights = np.concatenate([points.get_offsets()[:, 1] for points in ax.collections])
    np.testing.assert_allclose(10**-heights, result.p_value)
    assert 10 ** -ax.lines[0].get_ydata()[0] == pytest.approx(0.05 / 410)
    assert len(ax.texts) == 8


def test_ellipse_is_the_regions_boundary(result, ax):
    assert result.plot.ellipse(["x1", "$x$"], ax, level=0.9) is ax
    for point in ax.lines[0].get_xydata()[::40]:
        assert result.wald_test(["x1", "$x$"], point).p_value == pytest.approx(0.1)
    with pytest.raises(ValueError, match="exactly two"):
        result.plot.ellipse([0, 1, 2], ax)


@pytest.mark.parametrize("plot", ["forest", "manhattan", "path", "ellipse"])
def test_names_stay_text(result, ax, plot):
    if plot == "ellipse":
        result.plot.ellipse(NAMES[:2], ax)
    else:
        getattr(result.fit.plot if plot == "path" else result.plot, plot)(ax)
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    for name in NAMES[:2] if plot == "ellipse" else NAMES:
        assert f">{name}</text>" in svg.getvalue()


def test_without_axes_a_figure_is_made(result):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure = result.plot.forest().figure
    assert pyplot.fignum_exists(figure.number)
    pyplot.close(figure)


def test_linear_model_and_terms_without_an_interval(ax):
    data = draw("low", 0)
    data.X[:, 1] = 1
    fit = plsim.fit(data.y, None, data.X, lam=0)
    for plot in (fit.plot.link, fit.plot.bandwidth):
        with pytest.raises(ValueError, match="linear"):
            plot(ax)
    fit.infer().plot.forest(ax)
    assert ax.get_yticklabels()[1].get_text() == "x1 (not estimable)"
    assert np.isfinite(ax.get_xlim()).all()


def test_tall_scatter_is_thinned_but_keeps_its_outlier(ax):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3 * MAX_POINTS, 1))
    y = X[:, 0] + rng.normal(size=len(X))
    y[123] += 50
    points = plsim.fit(y, None, X).plot.residuals(ax).collections[0].get_offsets()
    assert len(points) < 1.1 * MAX_POINTS
    assert points[:, 1].max() > 40
