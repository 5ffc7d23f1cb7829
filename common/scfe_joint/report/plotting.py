"""Plots for HTML pages. They are drawn without pyplot, so they need no screen and leave no global state."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scfe_core.cli.console import printable
from scfe_core.type_aliases import Cell
from scfe_joint.report.formatting import number

COLOURS = ("#1d5fa8", "#d9822b", "#1a6b43", "#8a4f9e", "#566270", "#a3281e")
GREY = "#c5ccd4"
_LONGEST_LABEL = 24


@contextmanager
def plot_style() -> Iterator[None]:
    """Text stays text: a dollar sign starts no formula, and in SVG the browser supplies every glyph."""
    style = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 9, "axes.titlesize": 10}
    style |= {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(rows: int, columns: int, height: float, width: float = 9) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def label(value: Cell) -> str:
    if isinstance(value, int | float):
        return number(value, 1 if value == round(value) else 3)
    text = "(none)" if value is None else printable(value)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def data_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
