"""The evaluation's plots: histograms, correlation matrices and violins of the options' sizes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scfe.evaluation.result_types import ColumnFit
from scfe_core.type_aliases import Floats
from scfe_joint.report.plotting import COLOURS, GREY, label, new_figure

_MOST_LABELS = {"matrix": 24, "histogram": 6}


def histograms(columns: Sequence[ColumnFit]) -> Figure:
    rows = math.ceil(len(columns) / 3)
    figure, panels = new_figure(rows, 3, 0.3 + 1.9 * rows)
    for axes, column in zip(panels, columns, strict=False):
        histogram(axes, column)
        axes.set_title(f"{label(column.name)} ({column.owner.title()})")
    for axes in panels[len(columns) :]:
        axes.remove()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def histogram(axes: Axes, column: ColumnFit) -> None:
    """The bins for pooled labels and for missing values are shown only if something is in them."""
    is_shown = np.sum(list(column.shares.values()), axis=0) > 0
    is_shown[: -2 if column.kind == "category" else -1] = True
    shares = {source: np.array(own)[is_shown] for source, own in column.shares.items()}
    bins = [edge for edge, shown in zip(column.bins, is_shown, strict=True) if shown]
    edges = np.arange(len(bins) + 1)
    axes.stairs(shares["real"], edges, fill=True, color=GREY, label="Real")
    axes.stairs(shares["central"], edges, color=COLOURS[1], linestyle="--", label="Central synthetic")
    axes.stairs(shares["synthetic"], edges, color=COLOURS[0], linewidth=1.3, label="Synthetic")
    if column.kind == "category":
        ticks = np.sort(np.argsort(-shares["real"], kind="stable")[: _MOST_LABELS["histogram"]])
        axes.set_xticks(ticks + 0.5, [label(bins[at]) for at in ticks], rotation=25, ha="right", fontsize=7)
    else:
        ticks = np.array([0, 14, len(bins) - 1])
        axes.set_xticks(ticks, [label(bins[at]) for at in ticks])
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def heat_maps(matrices: Mapping[str, Floats], names: Sequence[str], borders: Sequence[int]) -> Figure:
    """`borders` are the places at which the columns' owner changes."""
    is_labelled = len(names) <= _MOST_LABELS["matrix"]
    figure, panels = new_figure(1, len(matrices), 3.9 if is_labelled else 3.0)
    ticks, labels = (range(len(names)), list(map(label, names))) if is_labelled else (range(0), [])
    for axes, (title, matrix) in zip(panels, matrices.items(), strict=True):
        image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
        axes.set_title(title)
        size = min(8, 130 / len(names))
        axes.set_xticks(ticks, labels, rotation=90, fontsize=size)
        axes.set_yticks(ticks, labels if axes is panels[0] else [""] * len(labels), fontsize=size)
        for border in borders:
            axes.axhline(border - 0.5, color="black", linewidth=0.7)
            axes.axvline(border - 0.5, color="black", linewidth=0.7)
    figure.colorbar(image, ax=panels, shrink=0.6)
    return figure


def norms(changes: Sequence[Sequence[float]] | Floats) -> dict[str, Floats]:
    table = np.array(changes).reshape(len(changes), -1) if len(changes) else np.empty((0, 1))
    return {"L0": (table > 0).sum(axis=1), "L1": table.sum(axis=1), "L2": np.linalg.norm(table, axis=1)}


def distance_violins(changes: Mapping[str, Sequence[Sequence[float]]]) -> Figure:
    figure, panels = new_figure(1, 3, 3.4)
    for axes, norm in zip(panels, ("L0", "L1", "L2"), strict=True):
        violins(axes, {name: norms(own)[norm] for name, own in changes.items()})
        axes.set_title("L0: columns changed" if norm == "L0" else norm)
    return figure


def violins(axes: Axes, groups: Mapping[str, Floats]) -> None:
    """A white dot marks the median, and a bar the middle half. The longest hundredth is off the scale."""
    top = max((np.quantile(values, 0.99) for values in groups.values() if len(values)), default=0) or 1
    for place, values in enumerate(groups.values()):
        if len(np.unique(shown := values[values <= top])) > 1:
            axes.violinplot([shown], [place], widths=0.85, showextrema=False)
            axes.collections[-1].set(facecolor=COLOURS[place], alpha=0.6)
        if len(values):
            low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
            axes.vlines(place, low, high, color="black", linewidth=3)
            axes.plot(place, median, "o", color="white", markeredgecolor="black", markersize=4, clip_on=False)
    axes.set_xticks(range(len(groups)), [name.replace(" ", "\n") for name in groups], fontsize=8)
    axes.set(xlim=(-0.6, len(groups) - 0.4), ylim=(0, 1.04 * top))
