"""The paper's "Central Synthetic" table: one CTGAN, fitted to all rows and columns."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from tqdm import tqdm

from scfe_alice.training.synthesis.synthesizers import check_synthesizer, synthesize
from scfe_core.cli.console import progress
from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.loading import load_table


class CtganRows(NamedTuple):
    frame: pd.DataFrame
    epochs: int


def ctgan_rows(frame: pd.DataFrame, work: Path, epochs: int, minutes: float | None) -> CtganRows:
    """Trains for `epochs`, or until `minutes` have passed. A table that `work` holds is used again."""
    if not any(work.glob("ctgan-*-epochs.csv")):
        frame.to_csv(work / "table.csv", index_label="id")
        source = DataSource.model_validate({"path": "table.csv", "id": "id"}, context={"folder": work})
        rows, finished = _fit(source, epochs, minutes)
        rows.to_csv(work / "ctgan.part", index=False)
        (work / "ctgan.part").rename(work / f"ctgan-{finished}-epochs.csv")
    file = next(work.glob("ctgan-*-epochs.csv"))
    return CtganRows(pd.read_csv(file), int(file.name.split("-")[1]))


def _fit(source: DataSource, epochs: int, minutes: float | None) -> CtganRows:
    check_synthesizer("ctgan")
    deadline, finished = time.monotonic() + (np.inf if minutes is None else 60 * minutes), 0

    class EpochsUntilDeadline(tqdm):  # type: ignore[misc]
        """CTGAN has no time limit, but it takes its epochs from a progress bar."""

        def __iter__(self) -> Iterator[int]:
            nonlocal finished
            while finished < epochs and (not finished or time.monotonic() < deadline):
                yield finished
                finished += 1

    table = load_table(source, {}).table
    schema = Schema.fit(table)
    with patch("ctgan.synthesizers.ctgan.tqdm", EpochsUntilDeadline), progress("CTGAN") as tick:
        values = synthesize(
            schema,
            schema.adopt(table).values,
            len(table.ids),
            method="ctgan",
            epochs=epochs,
            device="cpu",
            rng=np.random.default_rng(0),
            tick=tick,
        )
    return CtganRows(schema.synthetic_table(values).to_frame(), finished)
