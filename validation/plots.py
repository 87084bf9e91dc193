"""Figures for the manual. Their bytes are identical in every run."""

import io
import itertools
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can distinguish. Series also differ in their markers.
COLOURS = ("#000000", "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")
_MARKERS = "osD^vPX"


def make_panel_grid(titles: Sequence[Sequence[str]], x_label: str, y_label: str) -> tuple[Figure, list[Axes]]:
    """Return a figure with one panel for each of `titles` (rows by columns), and the panels in row-major order."""
    row_count = len(titles)
    column_count = len(titles[0])
    figure = Figure(figsize=(9, 1 + 2.3 * row_count), layout="constrained")
    panels = list(figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False).flat)
    for panel, title in zip(panels, itertools.chain.from_iterable(titles), strict=True):
        panel.set_title(title, fontsize=10)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", color="0.9")
        panel.set_axisbelow(True)
    figure.supxlabel(x_label, fontsize=10)
    figure.supylabel(y_label, fontsize=10)
    return figure, panels


def make_series_style(series_index: int, label: str) -> dict[str, Any]:
    """Return keyword arguments for `Axes.plot`."""
    return {
        "color": COLOURS[series_index],
        "marker": _MARKERS[series_index],
        "markersize": 5,
        "linewidth": 1.2,
        "label": label,
    }


def render_svg(figure: Figure) -> bytes:
    """Add the first panel's legend above the grid, and render `figure`."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False, fontsize=9)
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "rvsel"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
