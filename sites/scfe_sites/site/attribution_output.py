"""Attributions as JSON lines, as a table in the terminal, and as a plot."""

import json
import warnings
from pathlib import Path

import numpy as np

from scfe_core.cli.console import printable, show, show_table
from scfe_core.errors import InputError
from scfe_core.type_aliases import Cell, Floats, Ints
from scfe_sites.site.attributions import Attributions

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_PLOTTED_COLUMNS = 15
_LABEL_LENGTH = 60
_RAISES, _LOWERS = "#c2410c", "#1d4ed8"


def print_json(result: Attributions, places: Ints) -> None:
    for row, place in enumerate(places):
        line = {
            "id": result.ids[row],
            "model": result.model,
            "prediction": result.classes[result.probabilities[row].argmax()],
            "class": result.classes[place],
            "probability": result.probabilities[row, place],
            "base_value": result.base_values[place],
            "attributions": dict(zip(result.feature_names, result.values[row, :, place], strict=True)),
        }
        print(json.dumps(line))


def show_each(result: Attributions, places: Ints) -> None:
    for row, place in enumerate(places):
        values, cells, base = result.values[row, :, place], result.cells(row), result.base_values[place]
        show(_headline(result, row, place), "bold")
        show_table(
            ["Column", "Value", "Effect (points)"],
            (
                [result.feature_names[at], _text(cells[at]), f"{100 * values[at]:+.1f}"]
                for at in np.argsort(-np.abs(values))
            ),
        )
        show(f"The effects lead from the usual {base:.1%} to the surrogate's {base + values.sum():.1%}.\n")


def show_overall(result: Attributions, places: Ints) -> None:
    sizes = _mean_sizes(result, places)
    show(f"What mattered over {len(places):,} rows (model {result.model})", "bold")
    rows = ([result.feature_names[at], f"{100 * sizes[at]:.1f}"] for at in np.argsort(-sizes))
    show_table(["Column", "Mean size of effect (points)"], rows)


def save_plot(result: Attributions, places: Ints, path: Path) -> None:
    """One row's effects, or the mean sizes of several rows' effects."""
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"a plot's file name ends in one of: {', '.join(_PLOT_SUFFIXES)}")
    from matplotlib.figure import Figure

    if len(places) == 1:
        values, title, measure = result.values[0, :, places[0]], _headline(result, 0, places[0]), "Effect"
        labels = [f"{n} = {_text(c)}" for n, c in zip(result.feature_names, result.cells(0), strict=True)]
    else:
        values, title = _mean_sizes(result, places), f"What mattered over {len(places):,} rows"
        labels, measure = result.feature_names, "Mean size of effect"
    shown = np.argsort(np.abs(values))[-_PLOTTED_COLUMNS:]
    figure = Figure(figsize=(9, 1.5 + 0.32 * len(shown)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        range(len(shown)), 100 * values[shown], color=np.where(values[shown] < 0, _LOWERS, _RAISES)
    )
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set_yticks(
        range(len(shown)), [printable(labels[at])[:_LABEL_LENGTH] for at in shown], parse_math=False
    )
    axes.set_xlabel(f"{measure} on the probability, in percentage points")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(printable(title), parse_math=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, dpi=150)


def _headline(result: Attributions, row: int, place: int) -> str:
    chance = f"has probability {result.probabilities[row, place]:.1%}"
    return f"ID {result.ids[row]}: {result.target} = {result.classes[place]} {chance}\nModel {result.model}"


def _mean_sizes(result: Attributions, places: Ints) -> Floats:
    sizes: Floats = np.abs(result.values[np.arange(len(places)), :, places]).mean(axis=0)
    return sizes


def _text(cell: Cell) -> str:
    return "blank" if cell is None else str(cell)
