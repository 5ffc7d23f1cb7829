"""The paper's search, which Alice and Bob run alike: the nearest synthetic rows that meet the goal."""

from typing import NamedTuple

from scfe_core.config.sections.study import Search
from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_check import GoalCheck, Margins
from scfe_joint.model.storage.store import Model
from scfe_joint.protocol.party import Party
from scfe_joint.search.candidates.costs import Proposer
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.disclosure import OwnColumns, Winners
from scfe_joint.search.shares.pool_preselection import Sieve
from scfe_mpc.engine import Owner
from scfe_mpc.fixed_point import zeros
from scfe_mpc.ranking.sort_keys import FAULT, INDEX_BITS, own_key


class Candidates(NamedTuple):
    """One party's part. Its keys and signatures are also its shares of the joint ones."""

    own_columns: OwnColumns
    keys: Ints
    signatures: Ints


def propose(side: Owner, model: Model, rules: Rules, row: int, search: Search) -> Candidates:
    proposer = Proposer(model.schema, rules, model.pool, model.people.values[row])
    proposals = proposer.from_pool()
    return Candidates(
        OwnColumns(model.people.fields, proposer.person, proposals.values, proposals.is_changed),
        own_key(proposer.losses(proposals.values, search.loss), proposals.is_valid),
        proposals.signatures << (INDEX_BITS if side == "alice" else 0),
    )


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
