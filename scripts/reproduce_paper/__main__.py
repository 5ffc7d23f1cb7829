"""Reproduces the paper's Tables I to VI and Figures 3 to 8, for docs/results.md.

    scripts/setup sdv
    .venv/bin/python scripts/reproduce_paper housing.csv --ctgan-minutes 30

The tables go to standard output. Finished work is kept in --work, so a second run takes up where the
first one stopped. To start again, with other options too, name another folder.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from ctgan_rows import ctgan_rows
from figures import save_figures
from measures import Run
from rehearsals import BOBS_COLUMNS, TARGET, as_in_paper, paper_settings, with_defaults
from tables import print_tables

from scfe.table_split import split_columns
from scfe_core.cli.console import progress, run
from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.tables.loading import read_cells

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command(help=__doc__.splitlines()[0])
def reproduce(
    table: Annotated[Path, typer.Argument(help="California Housing, with ocean_proximity.")],
    work: Annotated[Path, typer.Option(help="Keeps the rehearsals and the measures.")] = Path("out/paper"),
    images: Annotated[Path | None, typer.Option(help="For the figures. By default, --work.")] = None,
    ctgan_epochs: Annotated[int | None, typer.Option(min=1, help="By default, the paper's.")] = None,
    ctgan_minutes: Annotated[float | None, typer.Option(min=0, help="Stop CTGAN after this long.")] = None,
) -> None:
    frame = read_cells(table, FileFormat())
    split_columns(
        frame, target=TARGET, bob=BOBS_COLUMNS, id=None
    )  # refuses another table before CTGAN starts
    work.mkdir(parents=True, exist_ok=True)
    epochs = ctgan_epochs or paper_settings()["alice"]["study"]["synthesizer_epochs"]
    ctgan = ctgan_rows(frame, work, epochs, ctgan_minutes)
    papers = {column: as_in_paper(frame, column, work, ctgan.frame) for column in BOBS_COLUMNS}
    defaults = {column: with_defaults(frame, column, work) for column in BOBS_COLUMNS}

    def chain_rows() -> pd.DataFrame:
        subject = defaults[BOBS_COLUMNS[0]]
        with progress("Central synthetic rows") as tick:
            return subject.schema.synthetic_table(subject.central(tick)).to_frame()

    paper = Run("Paper's method", papers, lambda: ctgan.frame, work)
    ours = Run("Ours", defaults, chain_rows, work)
    print(f"CTGAN ran for {ctgan.epochs:,} epochs.")
    print_tables(paper, ours)
    save_figures(paper, ours, images or work)


run(app, "reproduce_paper")
