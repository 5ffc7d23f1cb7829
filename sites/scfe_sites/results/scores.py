"""Measures a release on real rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scfe_sites.data.bins import Bins
from scfe_sites.data.schema import Rows
from scfe_sites.explanations.fastshap import (
    MAX_ENUMERATED_COLUMNS,
    exact_shapley,
    mean_cosine,
    sampled_shapley,
)
from scfe_sites.explanations.rules import RuleList
from scfe_sites.results.federated_model import Release

_SHAPLEY_ROWS = 100
_SHAPLEY_CELLS = 3000
"""Rows times columns. It keeps the reference affordable on a wide table."""


@dataclass(frozen=True)
class Scores:
    rows: int
    accuracy: float
    majority_accuracy: float
    cosine: float
    """Between the explainer's values and the surrogate's Shapley values."""
    reference: Literal["exact", "sampled"]
    shapley_rows: int
    rules: RuleList


def score(release: Release, rows: Rows) -> Scores:
    columns, game, rng = len(release.schema.columns), release.explainer.game, np.random.default_rng(0)
    sample = rows.values[rng.permutation(len(rows))[: min(_SHAPLEY_ROWS, _SHAPLEY_CELLS // columns)]]
    is_exact = columns <= MAX_ENUMERATED_COLUMNS
    reference = exact_shapley(game, sample) if is_exact else sampled_shapley(game, sample, rng)
    answers, merged = release.model.predict(rows.values), release.summary.rules
    places = Bins.of(release.schema).place(rows.values)
    return Scores(
        rows=len(rows),
        accuracy=float(np.mean(answers == rows.labels)),
        majority_accuracy=float(np.bincount(rows.labels).max() / len(rows)),
        cosine=mean_cosine(release.explainer.attribute(sample), reference),
        reference="exact" if is_exact else "sampled",
        shapley_rows=len(sample),
        rules=RuleList.measured(merged.rules, merged.default, places, answers),
    )
