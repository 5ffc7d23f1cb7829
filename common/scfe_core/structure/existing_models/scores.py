"""The values of a computed column: one output of the model, on the scale that the column uses."""

from collections.abc import Sequence

import numpy as np

from scfe_core.structure.existing_models.formats import runner_of
from scfe_core.tables.schema import Computation
from scfe_core.type_aliases import Floats


def model_outputs(computation: Computation, cells: Floats, labels: Sequence[Sequence[str]]) -> Floats:
    """`cells` has a column for each of the model's inputs, and `labels` has each one's labels."""
    return runner_of(computation.content)(list(zip(cells.T, labels, strict=True)))


def scores_of(computation: Computation, outputs: Floats) -> Floats:
    values = outputs[:, computation.output]
    if computation.is_log_odds:
        values = np.log(values.clip(1e-12) / (1 - values).clip(1e-12))
    return np.asarray(
        np.clip(computation.offset + computation.factor * values, computation.low, computation.high)
    )
