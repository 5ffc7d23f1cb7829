"""Predictions from Alice's own experts, for when Bob does not answer."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from scfe_alice.goal.decision_rule import DecisionRule
from scfe_alice.query.fall_back.notices import own_notice
from scfe_alice.query.request_arguments import Request
from scfe_alice.query.requested_people import RequestRows, request_rows
from scfe_alice.query.results.result_builders import blank_prediction, verdict
from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import InputError
from scfe_core.structure.knock_outs import KnockOuts
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.data.live_table import LiveTable
from scfe_joint.families.family_by_name import family_of
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.result_types import Prediction
from scfe_mpc.fixed_point import to_fixed

_WARNING = "This is from Alice's columns alone, without Bob's, and so is less accurate."


def outputs_alone(model: Model, values: Floats, tick: Tick = lambda _: None) -> Ints:
    """The outputs of Alice's own model for these rows, in the form of the joint model's."""
    rows, outcome = model.rows, model.outcome
    kept = rows.training[~np.isnan(rows.outcomes[rows.training])]  # some may have been erased
    labels = outcome.labels(rows.outcomes[kept], clip=True)
    training = Examples(rows.table.values[kept], model.schema.encode, labels.__getitem__)
    logits = family_of(model.setup).alone(model.parts, training, Examples(values, model.schema.encode), tick)
    return to_fixed(outcome.from_logits(logits) if outcome.classes else logits)


class FallBack:
    """Answers one request from Alice's own model. `rows` are hers for the people in it."""

    def __init__(self, config: AliceConfig, request: Request, rows: RequestRows, present: LiveTable) -> None:
        self._config, self._request, self._rows, self._present = config, request, rows, present
        self._rule, setup = DecisionRule.of(config.decision, rows.model.outcome), rows.model.setup
        if not family_of(setup).can_fall_back:
            raise InputError(
                f"a `{setup.preparation.model}` model has no part that predicts without Bob",
                "use a `wide` model or a scorecard",
            )

    def covers(self, person: str) -> bool:
        return self._rows_of(person).has_row(person)

    def answers(self, people: Collection[str]) -> dict[str, Prediction]:
        stored = [own for own in people if not self._rows_of(own).is_live]
        live = [own for own in people if self._rows_of(own).is_live]
        return {told.id: told for some in (stored, live) if some for told in self._answers(some)}

    def _answers(self, people: Sequence[str]) -> Iterator[Prediction]:
        rows = self._rows_of(people[0])
        model, table = rows.model, rows.model.people.take([rows.model.people.row_of[own] for own in people])
        failed = KnockOuts(self._config.knock_outs, table.fields).failed(table.values)
        for person, outputs, rules in zip(people, outputs_alone(model, table.values), failed, strict=True):
            own = {"fell_back": True, "warnings": (_WARNING, *rows.warnings(person))}
            own |= verdict(model.outcome, outputs, self._rule, is_cleared=not rules.any())
            told = blank_prediction(rows, person).model_copy(update=own)
            is_notice = self._request.action == "notice"
            yield own_notice(self._config, self._request, self._rule, model, told) if is_notice else told

    def _rows_of(self, person: str) -> RequestRows:
        return self._rows if self._rows.is_live or self._rows.has_row(person) else self._live_rows

    @cached_property
    def _live_rows(self) -> RequestRows:
        """For people who have no stored row."""
        return request_rows(self._config, self._present, self._rows.model, replace(self._request, live=True))
