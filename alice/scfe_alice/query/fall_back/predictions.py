"""Predictions from Alice's own experts, for when Bob does not answer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scfe_alice.goal.decision_rule import DecisionRule
from scfe_alice.query.request_rows import RequestRows
from scfe_alice.query.results.builders import blank_prediction, verdict
from scfe_core.config.sections.knock_outs import KnockOutRule
from scfe_core.errors import InputError
from scfe_core.structure.knock_outs import KnockOuts
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.lookup import family_of
from scfe_joint.model.predictor import Examples
from scfe_joint.model.storage.store import Model
from scfe_joint.results import Prediction
from scfe_mpc.fixed_point import to_fixed

_WARNING = "This is from Alice's columns alone, without Bob's, and so is less accurate."


def outputs_alone(model: Model, values: Floats, tick: Tick = lambda _: None) -> Ints:
    """In the form of the joint model's."""
    rows, outcome = model.rows, model.outcome
    kept = rows.training[~np.isnan(rows.outcomes[rows.training])]  # some may have been erased
    labels = outcome.labels(rows.outcomes[kept], clip=True)
    training = Examples(rows.table.values[kept], model.schema.encode, labels.__getitem__)
    logits = family_of(model.setup).alone(model.parts, training, Examples(values, model.schema.encode), tick)
    return to_fixed(outcome.from_logits(logits) if outcome.classes else logits)


@dataclass
class FallBack:
    """For one request."""

    rows: RequestRows
    present: Callable[[], RequestRows]
    """Her present rows, for people who have no stored one."""
    rule: DecisionRule | None
    knock_outs: Sequence[KnockOutRule]
    finish: Callable[[Model, Prediction], Prediction] | None = None
    """Makes a notice of a prediction. The model holds the person's row."""

    def __post_init__(self) -> None:
        setup = self.rows.model.setup
        if not family_of(setup).can_fall_back:
            raise InputError(
                f"a `{setup.preparation.model}` model has no part that predicts without Bob",
                "use a `wide` model or a scorecard",
            )

    def covers(self, person: str) -> bool:
        return self._rows_of(person).has_row(person)

    def answers(self, people: Collection[str]) -> dict[str, Prediction]:
        answers = {}
        for is_live in (False, True):
            if some := [own for own in people if self._rows_of(own).is_live == is_live]:
                rows = self._rows_of(some[0])
                table = rows.model.people.take([rows.model.people.row_of[own] for own in some])
                failed = KnockOuts(self.knock_outs, table.fields).failed(table.values)
                for person, outputs, rules in zip(
                    some, outputs_alone(rows.model, table.values), failed, strict=True
                ):
                    own = {"fell_back": True, "warnings": (_WARNING, *rows.warnings(person))}
                    own |= verdict(rows.model.outcome, outputs, self.rule, is_cleared=not rules.any())
                    told = blank_prediction(rows, person).model_copy(update=own)
                    answers[person] = self.finish(rows.model, told) if self.finish else told
        return answers

    def _rows_of(self, person: str) -> RequestRows:
        return self.rows if self.rows.is_live or self.rows.has_row(person) else self._present

    @cached_property
    def _present(self) -> RequestRows:
        return self.present()
