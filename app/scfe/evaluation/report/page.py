"""An evaluation as one HTML page, with its plots inside."""

from pathlib import Path

import numpy as np

from scfe.evaluation.report import plots, summary_text
from scfe.evaluation.result_types import Evaluation
from scfe_joint.report.html_pages import write_page
from scfe_joint.report.plotting import data_url, plot_style

_MOST_HISTOGRAMS = 24


def write_evaluation(evaluation: Evaluation, path: Path) -> None:
    columns, matrices = evaluation.synthetic.columns, evaluation.synthetic.correlations.matrices
    drawn = {column.name for column in summary_text.worst_first(evaluation)[:_MOST_HISTOGRAMS]}
    borders = [at for at in range(1, len(columns)) if columns[at].owner != columns[at - 1].owner]
    qualities = summary_text.named_qualities(evaluation)
    with plot_style():
        figures = {
            "histograms": plots.histograms([column for column in columns if column.name in drawn]),
            "correlations": plots.heat_maps(
                {summary_text.SOURCES[source]: np.array(matrix) for source, matrix in matrices.items()},
                [column.name for column in columns],
                borders,
            ),
            "distances": plots.distance_violins({name: own.changes for name, own in qualities.items()}),
        }
        images = {name: data_url(figure) for name, figure in figures.items()}
    write_page(
        Path(__file__).with_name("evaluation.html.j2"),
        path,
        evaluation=evaluation,
        summary=summary_text,
        quality_grid=summary_text.quality_grid(qualities, evaluation.counterfactuals.k),
        images=images,
        histograms=len(drawn),
    )
