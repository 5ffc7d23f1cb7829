"""A rehearsal's model recombined in the clear, with no node running. It reads both parties' state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scfe_alice.goal.goal_to_logits import explanation_inputs
from scfe_alice.goal.parsing import Target, parse_goal
from scfe_bob.policy.opt_outs import opted_out
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.config.sections.study_and_policy import Search
from scfe_core.errors import InputError
from scfe_core.state.records_database import Records
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.table import Table
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.data.linkage.identifiers import Identifiers
from scfe_joint.data.linkage.multi_pass_matching import link_in_the_clear
from scfe_joint.data.own_table import read_matched_ids, read_own_table
from scfe_joint.families.family_by_name import family_of
from scfe_joint.goal.shares.goal_check import Margins
from scfe_joint.goal.shares.goal_inequalities import EncodedGoal
from scfe_joint.jobs.alignment import read_identifiers
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import open_model
from scfe_joint.notice.options_and_reasons import reasons
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput, value_words
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns, advice_rules
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.pool_search import Candidates, propose
from scfe_joint.search.sparse_search import find, in_order
from scfe_mpc.engine_interface import ClearEngine, Owner
from scfe_mpc.ranking.sort_keys import FAULT


class Found(NamedTuple):
    """Whole rows: Alice's columns, then Bob's. If none reaches the goal, one may be the nearest."""

    person: Floats
    target: Target
    values: Floats
    outputs: Ints
    is_sure: Bools


class Twin:
    def __init__(self, alice: AliceConfig, bob: BobConfig, model: str | None = None) -> None:
        self.configs = alice, bob
        self.alice = open_model(Records.of(alice), model)
        self.bob = open_model(Records.of(bob), self.alice.id)
        self.stored = self.alice, self.bob
        self.alice, self.bob = _without_erased(self.alice, self.bob), _without_erased(self.bob, self.alice)
        self.models: dict[Owner, Model] = {"alice": self.alice, "bob": self.bob}
        self.setup, self.outcome = self.alice.setup, self.alice.outcome
        self.schema = Schema(columns=self.alice.schema.columns + self.bob.schema.columns)
        parts = {side: model.parts for side, model in self.models.items()}
        self.predictor = family_of(self.setup).predictor(parts, ClearEngine(), None)

    @cached_property
    def people(self) -> Table:
        return _joined(self.alice.people, self.bob.people)

    @property
    def rows(self) -> Table:
        """As they were at training. `alice.rows` has their outcomes, and says which were held out."""
        return _joined(self.alice.rows.table, self.bob.rows.table)

    @property
    def pool(self) -> Floats:
        return np.hstack([self.alice.pool, self.bob.pool])

    def outputs(self, values: Floats) -> Ints:
        """`outcome` turns them into predictions."""
        if not len(values):
            return np.zeros((0, self.setup.outcome.width), np.int64)
        return self.predictor.predict(Examples(values, self.schema.encode))

    def numbers(self, values: Floats) -> Floats:
        return self.outcome.numbers(self.outputs(values))

    def explain(
        self,
        person: str,
        goal: str,
        k: int = 10,
        search: Search | None = None,
        constraints: Mapping[str, ColumnRule] | None = None,
    ) -> Found:
        return self.explain_each(person, [goal], k, search, constraints)[0]

    def explain_each(
        self,
        person: str,
        goals: Sequence[str],
        k: int,
        search: Search | None,
        constraints: Mapping[str, ColumnRule] | None = None,
    ) -> list[Found]:
        """The nodes' own search in the clear. The pool's candidates serve all the goals."""
        her_config, his_config = self.configs
        search, row = search or her_config.study.search, self.alice.people.row_of[person]
        whole = np.hstack([self.alice.people.values[row], self.bob.people.values[row]])
        present = self.outputs(whole[None])[0]
        targets = [parse_goal(goal, self.outcome).target(present) for goal in goals]
        her_rules = Rules.of(her_config, self.alice.people, constraints)
        his_rules = Rules.of(his_config, self.bob.people)
        if search.candidates == "pool":
            hers = propose("alice", self.alice, her_rules, row, search)
            his = propose("bob", self.bob, his_rules, row, search)
            nearest = (self._nearest(hers, his, own.margins_for(present), k, search) for own in targets)
            return [
                Found(whole, target, values, outputs, np.zeros(len(values), bool))
                for target, (values, outputs) in zip(targets, nearest, strict=True)
            ]
        return [
            self._search(row, target, k, search, (her_rules, his_rules), declared_only=False)[0]
            for target in targets
        ]

    def notice(self, person: str, goal: str, k: int = 10) -> tuple[Found, list[int]]:
        """The options that a notice holds, and the columns that are its reasons."""
        row, (hers, his) = self.alice.people.row_of[person], self.configs
        present = self.outputs(self.people.values[[row]])[0]
        target = parse_goal(goal, self.outcome).target(present)
        rules = Rules.of(hers, self.alice.people), Rules.of(his, self.bob.people)
        found, inputs, encoded = self._search(row, target, k, hers.study.search, rules, declared_only=True)
        exists, columns = reasons(ClearEngine(), self.predictor, inputs, encoded)
        return found, columns[exists == 1].tolist()

    def _search(
        self, row: int, target: Target, k: int, search: Search, rules: Sequence[Rules], *, declared_only: bool
    ) -> tuple[Found, list[SearchInput], EncodedGoal]:
        # Each party judges what is plausible from its own training rows, whatever the other has erased.
        alice, bob = map(Model.with_people, self.stored, (self.alice.people, self.bob.people))
        her_rules, hers = advice_rules(alice, rules[0], declared_only=declared_only)
        his_rules, his = advice_rules(bob, rules[1], declared_only=declared_only)
        whole, engine = np.hstack([alice.people.values[row], bob.people.values[row]]), ClearEngine()
        present = self.outputs(whole[None])[0]
        own, goal = explanation_inputs(target, alice, self.predictor, her_rules, row, present, search)
        inputs = [own, SearchInput("bob", bob, his_rules, row)]
        found = find(engine, self.predictor, inputs, ChangeableColumns(hers, his), goal, k, search)
        flags, outputs, words = (part[:k] for part in in_order(engine, found, k))
        exists, is_sure = flags.T == 1
        values = np.where(words == value_words(self.schema, whole), whole, words.view(np.float64))
        return Found(whole, target, values[exists], outputs[exists], is_sure[exists]), inputs, goal

    def _nearest(
        self, hers: Candidates, his: Candidates, margins: Margins, k: int, search: Search
    ) -> tuple[Floats, Ints]:
        """By a plain sort."""
        keys, outputs = hers.keys + his.keys, self.alice.pool_outputs + self.bob.pool_outputs
        valid = np.flatnonzero((keys < FAULT) & (outputs @ margins.slopes + margins.offsets >= 0).all(axis=1))
        order = valid[np.argsort(keys[valid], kind="stable")]
        if search.ranking == "sieve":
            firsts = np.unique((hers.signatures + his.signatures)[order], return_index=True)[1]
            order = order[np.sort(firsts)]
        best = order[:k]
        return np.hstack([hers.own_columns.values[best], his.own_columns.values[best]]), outputs[best]


def linked_pairs(alice: AliceConfig, bob: BobConfig) -> list[tuple[str, str]]:
    """The alignment that the nodes would make of the two tables as they are now."""
    hers, his = (set(read_own_table(own).table.ids) for own in (alice, bob))
    his -= opted_out(bob.policy, bob.data, his).people
    match read_identifiers(alice), read_identifiers(bob):
        case None, None:
            listed = read_matched_ids(alice)
            return [(own, own) for own in sorted(hers.intersection(his, his if listed is None else listed))]
        case Identifiers() as her_identifiers, Identifiers() as his_identifiers:
            return link_in_the_clear(her_identifiers, his_identifiers, hers, his)
    raise InputError("only one party's config has `link`", "both must have it, or neither")


def _without_erased(own: Model, other: Model) -> Model:
    """The halves are joined by position, so whom one party has erased leaves both. Whoever has no outcome
    leaves the training and held-out rows."""
    theirs = set(map(other.shared_name, other.people.ids))
    shared = [row for row, person in enumerate(own.people.ids) if own.shared_name(person) in theirs]
    view, rows = own.with_people(own.people.take(shared)), own.rows
    is_kept = np.array([all(pair) for pair in zip(rows.table.ids, other.rows.table.ids, strict=True)])
    is_kept &= ~np.isnan(rows.outcomes if len(rows.outcomes) else other.rows.outcomes)
    view.rows = replace(
        rows, training=rows.training[is_kept[rows.training]], held_out=rows.held_out[is_kept[rows.held_out]]
    )
    return view


def _joined(hers: Table, his: Table) -> Table:
    return Table(hers.ids, hers.fields + his.fields, np.hstack([hers.values, his.values]))
