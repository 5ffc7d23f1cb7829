"""DiCE on our model, for comparison.

It gets the recombined model and all the training rows in the clear, and runs with its defaults. It is told
which columns are fixed, and has no way to be told of a relation or a grid.
"""

import contextlib
import io
import math
import signal
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.counterfactuals import Case, K
from scfe_core.errors import InputError
from scfe_core.type_aliases import Floats


class ClearModel:
    """The twin as a scikit-learn estimator over DiCE's frames, in which a category is its code as text.

    Numbers are scaled to [0, 1], or the widest column would decide DiCE's kd-tree. DiCE refuses missing
    numbers, so it sees the median there. The model still sees a missing value where DiCE leaves that alone.
    """

    def __init__(self, subject: JoinedModel) -> None:
        self._subject, self._columns = subject, subject.twin.schema.columns
        self._is_number = np.array([column.kind != "category" for column in self._columns])
        self._lows, self._spans = np.array([(column.low, column.span) for column in self._columns]).T
        self._units = 10.0 ** np.array([column.decimals for column in self._columns])
        medians = np.nanquantile(subject.real[:, :-1], 0.5, axis=0, method="lower")
        self._fillers = self.person = np.where(self._is_number, medians, -1)
        self.precisions = {
            column.name: column.decimals + math.ceil(math.log10(2 * column.span))
            for column in self._columns
            if column.kind != "category"
        }
        """The scaled decimals that keep each column's own precision."""

    def frame(self, rows: Floats) -> pd.DataFrame:
        scaled = (np.where(np.isnan(rows), self._fillers, rows) - self._lows) / self._spans
        frame = pd.DataFrame(scaled, columns=[column.name for column in self._columns]).round(self.precisions)
        categories = frame.columns.difference(list(self.precisions))
        return frame.astype(dict.fromkeys(categories, int)).astype(dict.fromkeys(categories, str))

    def rows(self, frame: pd.DataFrame) -> Floats:
        """DiCE passes some values through float32, which must not count as a change."""
        scaled = np.column_stack([frame[column.name].to_numpy().astype(float) for column in self._columns])
        rows = np.round((self._lows + self._spans * scaled) * self._units) / self._units
        own = np.where(np.isnan(self.person), self._fillers, self.person)
        is_own = np.abs(rows - own) <= 1e-6 * self._spans
        return np.where(is_own, self.person, np.where(~self._is_number & (rows < 0), np.nan, rows))

    def predict_proba(self, frame: pd.DataFrame) -> Floats:
        return self._subject.outcome.numbers(self._subject.twin.outputs(self.rows(frame)))

    def predict(self, frame: pd.DataFrame) -> Any:
        numbers = self.predict_proba(frame)
        return numbers.argmax(axis=1) if self._subject.outcome.classes else numbers[:, 0]


class Dice:
    def __init__(self, subject: JoinedModel, method: str, patience: float) -> None:
        try:
            import dice_ml
        except ImportError:
            raise InputError("DiCE is not installed", "see the top of scripts/advice/__main__.py") from None

        self._model, self._patience, outcome = ClearModel(subject), patience, subject.outcome
        frame = self._model.frame(subject.real[:, :-1]).assign(**{outcome.column.name: subject.real[:, -1]})
        data = dice_ml.Data(
            dataframe=frame,
            continuous_features=list(self._model.precisions),
            continuous_features_precision=self._model.precisions,
            outcome_name=outcome.column.name,
        )
        self.stopped, self._reach = 0, (outcome.low - 10 * outcome.scale, outcome.high + 10 * outcome.scale)
        limits = zip(subject.twin.schema.columns, subject.rules.limits, strict=True)
        self._free = [column.name for column, limit in limits if limit.may_rise or limit.may_fall]
        kind = "classifier" if outcome.classes else "regressor"
        self._dice = dice_ml.Dice(
            data, dice_ml.Model(self._model, backend="sklearn", model_type=kind), method
        )

    def explain(self, case: Case) -> Floats:
        from raiutils.exceptions import UserConfigValidationException

        target, self._model.person = case.target, case.values
        ends = [
            far if end is None else end
            for end, far in zip((target.low, target.high), self._reach, strict=True)
        ]
        goal = {"desired_range": ends} if target.code is None else {"desired_class": target.code}
        person = self._model.frame(case.values[None])
        try:
            with _quietly_within(self._patience):
                found = self._dice.generate_counterfactuals(person, K, features_to_vary=self._free, **goal)
        except (UserConfigValidationException, TimeoutError) as error:  # the first says that none was found
            self.stopped += isinstance(error, TimeoutError)
            return np.empty((0, len(case.values)))
        (example,) = found.cf_examples_list
        sparser = example.final_cfs_df_sparse
        return self._model.rows(example.final_cfs_df if sparser is None else sparser)[:K]


@contextlib.contextmanager
def _quietly_within(seconds: float) -> Iterator[None]:
    """DiCE's genetic search can loop for ever on a hard goal. The limit is on processor time."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        with (
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
