"""The paper's search, which Alice and Bob run alike: the nearest synthetic rows that meet the goal."""

from typing import NamedTuple

import numpy as np

from scfe_core.config.sections.study_and_policy import Search
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.goal.shares.goal_check import GoalCheck, Margins
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_joint.search.candidates.change_costs import losses
from scfe_joint.search.candidates.changeable_columns import immutable_columns
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.constraints.feasible_set import FeasibleSet, differs
from scfe_joint.search.reveal_to_peer import OwnColumns, Winners
from scfe_joint.search.shares.pool_finalists import Sieve
from scfe_mpc.engine_interface import Owner
from scfe_mpc.fixed_point import zeros
from scfe_mpc.ranking.sort_keys import FAULT, INDEX_BITS, own_key


class Candidates(NamedTuple):
    """One party's part. Its keys and signatures are also its shares of the joint ones."""

    own_columns: OwnColumns
    keys: Ints
    signatures: Ints


def propose(side: Owner, model: Model, rules: Rules, row: int, search: Search) -> Candidates:
    """This party's part of every synthetic row, as an option for the person in `row`."""
    schema, person = model.schema, model.people.values[row]
    rows, is_valid = checked_rows(schema, rules, person, model.pool)
    return Candidates(
        OwnColumns(model.people.fields, person, rows, differs(rows, person)),
        own_key(losses(schema, rules, person, rows, search.loss), is_valid),
        _signatures(rows) << (INDEX_BITS if side == "alice" else 0),
    )


def checked_rows(schema: Schema, rules: Rules, person: Floats, pool: Floats) -> tuple[Floats, Bools]:
    """The `pool`'s rows, and whether the `person` may become each. The model cannot tell rare labels apart,
    so a person who has one keeps it."""
    first_rare = np.array(
        [len(own.categories) if own.kind == "category" else np.inf for own in schema.columns]
    )
    rows = np.where((pool >= first_rare) & (person >= first_rare), person, pool)
    feasible = FeasibleSet(schema, rules.fixing(immutable_columns(schema, rules)), person)
    return rows, feasible.keeps(rows) & ~rules.knock_outs.failed(rows).any(axis=1)


def _signatures(rows: Floats) -> Ints:
    """A number for each row, which is the same for equal rows."""
    rows = np.pad(
        np.nan_to_num(rows, nan=np.inf), [(0, 0), (0, not rows.shape[1])]
    )  # Alice may have no column
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]
    return np.unique(whole_rows, return_inverse=True)[1]


def nearest_rows(
    party: Party, model: Model, rules: Rules, row: int, margins: Margins, k: int, search: Search
) -> Winners:
    own_columns, keys, signatures = propose(party.side, model, rules, row, search)
    outputs, engine = model.pool_outputs, party.engine
    misses = GoalCheck(rows=len(outputs), outputs=outputs.shape[1]).run(engine, outputs, margins)
    sieve = Sieve(candidates=len(outputs), k=k, keeps_all=search.ranking != "sieve")
    finalists = sieve.run(engine, keys + FAULT * misses, signatures)
    winners = party.open_winners(finalists, k, as_in_paper=search.ranking == "paper")
    if any(not 0 <= winner < len(outputs) for winner in winners):
        raise party.peer.fault("took part in a ranking that named no candidate")
    opened = engine.open(outputs[winners], "winners' predictions", ("alice",))
    won = own_columns._replace(values=own_columns.values[winners], is_changed=own_columns.is_changed[winners])
    return Winners(won, opened, zeros(len(winners)))
