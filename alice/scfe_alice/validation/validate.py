"""Alice's side of `validate`."""

import logging
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal, Self

import numpy as np

from scfe_alice.connection import Connect
from scfe_alice.goal.decision_rule import DecisionRule
from scfe_alice.goal.parsing import Goal, parse_goal
from scfe_alice.query.fall_back.predictions import outputs_alone
from scfe_alice.query.results.result_builders import Meter
from scfe_alice.validation.alice_inputs import Counts, Sample
from scfe_alice.validation.assign_subgroups import group_labels, group_names
from scfe_alice.validation.metrics import Metrics
from scfe_alice.validation.result_types import Validation
from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import InputError
from scfe_core.tables.loading import load_known, read_people
from scfe_core.tables.parsing.column_types import ColumnParser
from scfe_core.tables.table import Field
from scfe_core.type_aliases import Bools, Floats, Ints, Record
from scfe_joint.data.drift.stability_index import column_drift
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.jobs.validate import AlicesInputs, validate
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.messages import Validate
from scfe_joint.validation.select_people import Cohorts
from scfe_joint.validation.shares.metric_sums import FEWEST

log = logging.getLogger(__name__)


class AlicesFigures(Record):
    """All of a validation that Alice knows by herself."""

    on: Literal["held out", "newer"]
    goal: str | None
    by: str | None
    against: str | None
    column_drift: dict[str, float] | None
    groups: dict[str, tuple[str, ...]]
    counts: Counts

    def completed(self, sums: Ints, **more: Any) -> Validation:
        """With the opened `sums`. `more` gives the model, the request, and the job's cost."""
        measured = Metrics(self.counts, self.counts.task.sums_in(sums)).overall(self.groups)
        return Validation(**self.model_dump(exclude={"groups", "counts"}), **measured, **more)


@dataclass(frozen=True)
class ValidationInputs:
    """All that Alice can read and check before she calls anyone. A later error would tell Bob something."""

    model: Model
    inputs: AlicesInputs
    figures: AlicesFigures

    @classmethod
    def of(
        cls, config: AliceConfig, model: Model, by: str | None, against: str | None = None, *, on_newer: bool
    ) -> Self:
        cohorts, rows = Cohorts.of(model, with_newer=on_newer), model.rows
        erased = ErasedPeople(config).among(cohorts.ids)
        at_training = dict(zip(rows.table.ids, rows.outcomes, strict=True))
        outcomes = np.array([at_training.get(person, np.nan) for person in cohorts.ids])
        is_newer = np.arange(len(outcomes)) < len(cohorts.newer)
        if cohorts.newer:  # whoever had an outcome at training is not newer
            present = _outcomes(config, model, cohorts.newer)
            outcomes[is_newer] = np.where(np.isnan(outcomes[is_newer]), present, np.nan)
        is_known = ~np.isnan(outcomes) & np.array([person not in erased for person in cohorts.ids], bool)
        groups = [is_known & is_newer] * on_newer + [is_known & ~is_newer]
        if (count := groups[-1].sum()) < FEWEST:
            raise InputError(f"validation needs {FEWEST} held-out people, and this model has {count}")
        if (count := groups[0].sum()) < FEWEST:
            raise InputError(
                f"validation needs {FEWEST} newer people with an outcome, and there are {count}",
                "add them to both tables, and run `refresh`",
            )
        names, members = _groups(config, by, cohorts.ids, groups[0]) if by is not None else ({}, [])
        goal, values = goal_of(config, model), cohorts.values(model)
        sample = Sample(
            cohorts.task(model, has_groups=bool(names)),
            model.outcome,
            outcomes,
            outputs_alone(model, values),
            np.array(groups + members),
            goal.target() if goal else None,
            None if against is None else _benchmark(config, against, cohorts.ids, groups[0]),
        )
        if (counts := sample.counts()).groups[0].baselines[0] is None:
            raise InputError("these people all have the same outcome, so no model can be scored on them")
        figures = AlicesFigures(
            on="newer" if on_newer else "held out",
            goal=goal and goal.text,
            by=by,
            against=against,
            column_drift=column_drift(model, values[groups[0]]) if on_newer else None,
            groups=names,
            counts=counts,
        )
        return cls(model, AlicesInputs(cohorts, sample.known()), figures)

    @property
    def request(self) -> Validate:
        model, newer, has_groups = self.model, len(self.inputs.cohorts.newer), bool(self.figures.groups)
        return Validate(model=model.id, alignment=model.alignment, newer=newer, has_groups=has_groups)

    def run(self, connect: Connect, meter: Meter) -> Validation:
        with connect(self.request) as party:
            request, sums = validate(party, self.model, self.request, self.inputs)
        return self.figures.completed(sums, model=self.model.id, request=request, **meter.lap(party.peer))


def goal_of(config: AliceConfig, model: Model) -> Goal | None:
    if rule := DecisionRule.of(config.decision, model.outcome):
        return rule.goal
    return parse_goal(config.data.favourable, model.outcome) if config.data.favourable else None


def _outcomes(config: AliceConfig, model: Model, people: list[str]) -> Floats:
    """From the present table. A class that the model does not know counts as no outcome."""
    table = load_known(config.data.whole, [model.outcome.column.field], people=[*filter(None, people)])
    values = np.append(table.values[:, 0], np.nan)[[table.row_of.get(person, -1) for person in people]]
    return np.where(values < len(model.outcome.classes), values, np.nan) if model.outcome.classes else values


def _column(config: AliceConfig, name: str, option: str, people: list[str]) -> tuple[Field, Floats]:
    """Any column of her present table. Whoever is no longer there has a blank."""
    grid, ids = read_people(config.data.whole, people)
    typed = ColumnParser(grid).infer(grid.cells(grid.find(name, f"{option} names")), most_codes=0)
    value_of = dict(zip(ids, typed.values, strict=True))
    return typed.field, np.array([value_of.get(person, np.nan) for person in people])


def _groups(
    config: AliceConfig, by: str, people: list[str], among: Bools
) -> tuple[dict[str, tuple[str, ...]], list[Bools]]:
    """Each group's name with the labels that are pooled in it, and who is in each."""
    column = _column(config, by, "--by", list(compress(people, among)))
    names = np.full(len(people), None)
    names[among] = group_names(*column)
    pairs = sorted(set(zip(names[among], group_labels(*column), strict=True)))
    distinct = sorted(set(names[among]), key=lambda name: (name.startswith("("), name))
    pooled = {name: tuple(label for own, label in pairs if own == name != label) for name in distinct}
    return pooled, [names == name for name in distinct]


def _benchmark(config: AliceConfig, name: str, people: list[str], among: Bools) -> Floats:
    field, values = _column(config, name, "--against", people)
    known = values[among & ~np.isnan(values)]
    if field.kind not in ("number", "integer") or len(np.unique(known)) < 2:
        raise InputError(f"`{field.name}` is no score", "--against needs a column of numbers that vary")
    if blanks := among.sum() - len(known):
        log.warning("%d of these people have no `%s`, and count as having its median", blanks, field.name)
    return np.where(np.isnan(values), np.median(known), values)
