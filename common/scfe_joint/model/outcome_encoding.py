"""Alice's outcome column: how it becomes the network's labels, and how outputs become predictions."""

from typing import Any, Self

import numpy as np

from scfe_core.errors import InputError
from scfe_core.statistics.auc import weighted_auc
from scfe_core.tables.column_encoding import Column, fit_column
from scfe_core.tables.table import Field
from scfe_core.type_aliases import Floats, Ints, Record
from scfe_mpc.fixed_point import from_fixed

_TAIL_SHARE, _TAIL_ROWS = 0.001, 3


class Outcome(Record):
    column: Column
    """For classes, `categories` holds them all, the rare ones too."""
    centre: float = 0.0
    scale: float = 1.0
    low: float = 0.0
    high: float = 0.0
    """Training clips labels to these, so that one wild value cannot wreck it. Scores use the true labels."""

    @classmethod
    def fit(cls, field: Field, values: Floats) -> Self:
        if len(np.unique(values)) < 2:
            raise InputError(f"the outcome `{field.name}` is the same for all the people in training")
        if field.kind == "category":
            return cls(column=Column(name=field.name, kind="category", categories=field.labels))
        tail = max(_TAIL_SHARE, _TAIL_ROWS / len(values))
        low, high = np.quantile(values, [tail, 1 - tail], method="nearest")
        reach = 2 * (high - low) if high > low else np.ptp(values)
        clipped = np.clip(values, low - reach, high + reach)
        return cls(
            column=fit_column(field, values),
            centre=clipped.mean(),
            scale=clipped.std(),
            low=clipped.min(),
            high=clipped.max(),
        )

    @property
    def classes(self) -> tuple[str, ...]:
        """Empty for a regression."""
        return self.column.categories

    def absent_from(self, values: Floats) -> tuple[str, ...]:
        """The classes that none of these outcomes has."""
        return tuple(label for code, label in enumerate(self.classes) if code not in values)

    def labels(self, values: Floats, *, clip: bool) -> Floats:
        """A column for each output, with a row of NaN for someone who has no outcome."""
        if self.classes:
            return np.where(np.isnan(values)[:, None], np.nan, self.column.encode(values))
        return (
            (np.clip(values, self.low, self.high) if clip else values)[:, None] - self.centre
        ) / self.scale

    def numbers(self, outputs: Ints) -> Floats:
        """A column of values in the outcome's units, or a column of probabilities for each class."""
        if self.classes:
            return outputs / outputs.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]
        return self.centre + self.scale * from_fixed(outputs)

    def predictions(self, outputs: Ints) -> list[float] | list[str]:
        if self.classes:
            return [self.classes[code] for code in outputs.argmax(axis=1)]
        return [float(value) for value in self.numbers(outputs)[:, 0]]

    def answer(self, outputs: Ints) -> dict[str, Any]:
        """One person's `prediction` and `probabilities`, as the results have them."""
        numbers = self.numbers(outputs[None])[0].tolist()
        probabilities = dict(zip(self.classes, numbers, strict=True)) if self.classes else None
        return {"prediction": self.predictions(outputs[None])[0], "probabilities": probabilities}

    def from_logits(self, logits: Floats) -> Floats:
        """As `numbers`, for a clear model's logits. Two classes have one, which speaks for the second."""
        from scipy.special import softmax

        if not self.classes:
            return self.centre + self.scale * logits
        return np.asarray(
            softmax(logits if len(self.classes) > 2 else np.hstack([0 * logits, logits]), axis=1)
        )

    def skill(self, logits: Floats, values: Floats) -> float | None:
        """In the clear, as the held-out scores are under shares: R², or the classes' AUC weighted by size."""
        from scipy.special import log_softmax
        from sklearn.metrics import r2_score

        if not self.classes:
            return float(r2_score(values, self.centre + self.scale * logits[:, 0]))
        chances = log_softmax(logits, axis=1) if len(self.classes) > 2 else np.hstack([-logits, logits])
        return weighted_auc(values, chances)
