"""Figures 3 to 8, each for our run of the paper's method and for ours."""

import io
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from measures import NAMES, Run
from PIL import Image
from rehearsals import BOBS_COLUMNS

from scfe.evaluation.report import plots
from scfe_core.type_aliases import Floats
from scfe_joint.report.plotting import new_figure, plot_style

_COMPARED = ("original", "central", "population", "housing_median_age")


def save_figures(paper: Run, ours: Run, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    whole = {run.title: {NAMES[table]: run.changes(table) for table in _COMPARED} for run in (paper, ours)}
    whole[ours.title]["Population, sparse"] = ours.changes("population", "sparse")

    def of_column(column: str) -> Figure:
        names = [NAMES[table] for table in ("original", "central", column)]
        groups = {title: {name: own[name] for name in names} for title, own in whole.items()}
        return _violins(groups, {f"L1 of {column}": lambda changes: changes[column].to_numpy()})

    def of_norms(*names: str) -> Figure:
        return _violins(whole, {n: lambda changes, n=n: plots.norms(changes.to_numpy())[n] for n in names})

    with plot_style():
        figures = {
            3: _correlations(paper, ours),
            4: of_norms("L1"),
            5: of_column("population"),
            6: of_column("housing_median_age"),
            7: _histograms(paper, ours),
            8: of_norms("L0", "L2"),
        }
        for number, figure in figures.items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format="png", dpi=100)
            few_colours = Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            few_colours.save(folder / f"paper-figure-{number}.png", optimize=True)


def _correlations(paper: Run, ours: Run) -> Figure:
    figure, panels = new_figure(len(BOBS_COLUMNS), 1, 6.0)
    names = list(paper.correlations("original").columns)
    for axes, column in zip(panels, BOBS_COLUMNS, strict=True):
        lines = {"Original": paper.correlations("original")}
        for run in (paper, ours):
            lines[f"{run.title}, central"] = run.correlations("central")
            lines[f"{run.title}, distributed"] = run.correlations(column)
        matrix = np.array([own.loc[column, names] for own in lines.values()])
        axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
        for (line, at), value in np.ndenumerate(matrix):
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(at, line, f"{value:z.2f}", ha="center", va="center", color=colour)
        axes.set_title(f"Correlation with {column}")
        axes.set_yticks(range(len(lines)), list(lines))
        axes.set_xticks([])
    panels[-1].set_xticks(range(len(names)), [name.replace("_", "\n") for name in names])
    return figure


def _histograms(*runs: Run) -> Figure:
    figure, panels = new_figure(len(runs), len(BOBS_COLUMNS), 4.4)
    for axes, (run, column) in zip(panels, ((r, c) for r in runs for c in BOBS_COLUMNS), strict=True):
        plots.histogram(axes, run.fit(column))
        axes.set_title(f"{run.title}: {column}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _violins(
    runs: Mapping[str, Mapping[str, pd.DataFrame]], distances: Mapping[str, Callable[..., Floats]]
) -> Figure:
    """A row of panels for each distance, on one scale, with a panel for each run."""
    figure, panels = new_figure(len(distances), len(runs), 2.9 * len(distances))
    for line, (name, distance) in enumerate(distances.items()):
        row = panels[line * len(runs) : (line + 1) * len(runs)]
        for axes, (title, groups) in zip(row, runs.items(), strict=True):
            plots.violins(axes, {group: distance(changes) for group, changes in groups.items()})
            axes.set(title=title, ylabel=name)
        top = max(axes.get_ylim()[1] for axes in row)
        for axes in row:
            axes.set_ylim(0, top)
    return figure
