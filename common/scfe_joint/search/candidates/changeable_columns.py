"""Which columns advice may change. Each party tells its peer, and both size the search by them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import Field

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.limits import MAX_COLUMNS
from scfe_core.structure.relations.relation_checks import (
    BoundRelation,
    OneHot,
    Pairing,
    bind,
    merge_overlapping,
)
from scfe_core.structure.schema_fitting import fit_structure, sample_of
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.parsing.protected_columns import is_age, is_protected
from scfe_core.tables.table import Table
from scfe_core.wire.frames import Message
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.training_step_types import WholeTable
from scfe_joint.protocol.job_context import Party
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.plausibility.population_statistics import Population


class OwnChangeableColumns(Message):
    """One party's columns that may change, by position. It follows from its config and its whole table."""

    columns: tuple[int, ...] = Field(max_length=MAX_COLUMNS)
    undeclared: tuple[int, ...] = Field(max_length=MAX_COLUMNS)
    """Those among them that only `explain` moves."""


class ChangeableColumns(NamedTuple):
    """What both parties may change in one request."""

    alice: OwnChangeableColumns
    bob: OwnChangeableColumns

    @property
    def is_empty(self) -> bool:
        return not (self.alice.columns or self.bob.columns)

    def undeclared(self, setup: Setup) -> list[str]:
        sides = zip(self, (setup.alice, setup.bob), strict=True)
        return [shapes[at].name for own, shapes in sides for at in own.undeclared]


def advice_rules(model: Model, rules: Rules, *, declared_only: bool) -> tuple[Rules, OwnChangeableColumns]:
    """The `rules` with every column fixed that advice must leave alone, and what the peer is told of that.

    With `declared_only`, as for a notice, only advised columns may lead a change. Otherwise all may, except
    the `immutable_columns`. Undeclared columns follow a leader that they are derived from or say the same as.
    """
    schema, whole_table, copies = model.schema, model.aligned.whole_table, near_copies(model, rules)
    declared = {
        at
        for at, limit in enumerate(rules.limits)
        if (limit.is_advised if declared_only else limit.status == "declared")
    }
    free = {at for at, limit in enumerate(rules.limits) if limit.status == "undeclared"}
    free -= immutable_columns(schema, rules).union(whole_table.protected)
    relations = bind((*rules.relations, *schema.relations), schema.columns)
    same = (own.at for own in relations if isinstance(own, OneHot) or own.text in whole_table.one_to_one)
    groups = merge_overlapping([*copies, *rules.units, *same])

    def with_followers(leaders: set[int]) -> set[int]:
        found = leaders.union(*(free.intersection(group) for group in groups if leaders.intersection(group)))
        return found | derived_from(found, [own for own in relations if own.derived in free])

    leaders = declared if declared_only else declared | free
    changeable = with_followers(leaders)
    limits = tuple(replace(own, may_lead=at in leaders) for at, own in enumerate(rules.limits))
    told = OwnChangeableColumns(
        columns=tuple(sorted(changeable)), undeclared=tuple(sorted(changeable - with_followers(declared)))
    )
    return replace(rules, limits=limits, copies=copies).fixing(set(range(len(limits))) - changeable), told


def survey_whole_table(config: DataPartyConfig, everyone: Table, trained: Schema) -> WholeTable:
    """It fits the relations of the `trained` schema to `everyone`, and looks for no others."""
    sample, texts = sample_of(everyone), [own.text for own in trained.relations if not own.computation]
    computed = [own for own in trained.relations if own.computation]
    discover = config.discover.model_copy(update={"relations": False, "one_hot": False})
    schema = fit_structure(sample, config.columns, texts, discover, computed)[0]
    values, relations = schema.adopt(sample).values, bind(schema.relations, schema.columns)
    return WholeTable(
        one_to_one=tuple(
            own.text for own in relations if isinstance(own, Pairing) and is_one_to_one_relation(own)
        ),
        near_copies=tuple(Population(schema, values, values).near_copies),
        protected=tuple(at for at, own in enumerate(everyone.fields) if is_protected("", own.labels)),
    )


def near_copies(model: Model, rules: Rules) -> tuple[tuple[int, ...], ...]:
    """The groups that move together."""
    pairs = model.aligned.whole_table.near_copies
    kept = (own for own in pairs if not any(set(own).issubset(skipped) for skipped in rules.skipped))
    return tuple(merge_overlapping(kept))


def immutable_columns(schema: Schema, rules: Rules) -> set[int]:
    """The ages, dates and protected characteristics that nobody has declared. No option changes them."""
    scores = {own.computation.column for own in schema.relations if own.computation}
    return {
        at
        for at, (column, limit) in enumerate(zip(schema.columns, rules.limits, strict=True))
        if limit.status != "declared"
        and column.name not in scores  # an existing model's score may be named for one of its inputs
        and (column.kind == "date" or is_age(column.name) or is_protected(column.name, column.categories))
    }


def derived_from(parts: Collection[int], relations: Sequence[BoundRelation]) -> set[int]:
    """The columns that the `relations` work out from any of these `parts`, directly or through each other."""
    found = set[int]()
    for relation in [*relations] * len(relations):
        if relation.derived is not None and found.union(parts).intersection(relation.at):
            found.add(relation.derived)
    return found


def exchange_changeable(
    party: Party, model: Model, rules: Rules, *, declared_only: bool
) -> tuple[Rules, ChangeableColumns]:
    """This party's `advice_rules`, and what both may change. Each calls it once for a request."""
    setup, (rules, own) = model.setup, advice_rules(model, rules, declared_only=declared_only)
    party.peer.send(own)
    theirs, count = party.peer.receive(OwnChangeableColumns), len(setup.peer_columns(party.side))
    is_in_order = list(theirs.columns) == [at for at in range(count) if at in theirs.columns]
    if not (is_in_order and set(theirs.undeclared) <= set(theirs.columns)):
        raise party.peer.fault("named a column that it does not have")
    return rules, ChangeableColumns(own, theirs) if party.side == "alice" else ChangeableColumns(theirs, own)


def is_one_to_one_relation(relation: BoundRelation) -> bool:
    """Whether its columns all say the same: a one-hot group, or a label and the number that goes with it."""
    if isinstance(relation, Pairing):
        return all(0 < len(own) == len(set(own)) for own in relation.pairs.T)
    return isinstance(relation, OneHot)
