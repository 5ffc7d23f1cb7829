"""The order of messages in `predict`, `notice`, `explain` and `attribute`, for both roles.

A request is answered in passes of one or many people. Bob computes for everyone in a pass, on a synthetic row
where he will not answer, so Alice learns nothing until he has charged it.
"""

from dataclasses import replace

import numpy as np

from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Ints
from scfe_joint.attribution import shapley_values
from scfe_joint.data.linkage.shares.same_person import SamePerson
from scfe_joint.families.family_by_name import predictor_of
from scfe_joint.jobs.query.release_and_replay import Status, pass_release
from scfe_joint.jobs.query.role_interfaces import AliceSide, BobSide, Side
from scfe_joint.jobs.query.secure_computation import Scope, compute_shares
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import (
    PROOF_BYTES,
    Attribute,
    Commit,
    Explain,
    Granted,
    NextPass,
    Notice,
    Query,
    Searching,
    pass_ids,
)
from scfe_joint.search.candidates.changeable_columns import exchange_changeable
from scfe_joint.search.pool_search import nearest_rows
from scfe_joint.search.reveal_to_peer import exchange
from scfe_joint.search.sparse_search import find, open_options
from scfe_mpc.pseudorandom_stream import KEY_BYTES, Stream


def run_query(party: Party, query: Query, side: Side) -> None:
    alice, bob = side if isinstance(side, AliceSide) else None, side if isinstance(side, BobSide) else None
    peer = party.peer
    granted = peer.pass_message(Granted, bob.grant() if bob else None)
    if alice:
        alice.accept(granted)
    if granted.needs_consent:  # and so she has named nobody
        return
    if query.lookup == "private":
        side.update_directory(peer)
    scope = None
    while True:
        count = peer.pass_message(NextPass, alice.next_pass() if alice else None).count
        if bob:
            bob.begin_pass(count)
        if not count:
            return

        if query.lookup == "consent":
            proofs = peer.pass_array(
                "consents", np.uint8, (count, PROOF_BYTES), alice.proofs() if alice else None
            )
            if bob:
                bob.find_by_consent(proofs)
        else:
            if query.lookup == "private":
                side.look_up(peer)
            ids = pass_ids(peer, count, alice.shared_names() if alice else None)
            if bob:
                bob.find_by_id(ids)
        model, rows = side.rows()
        if not rows:
            continue

        if scope is None and isinstance(query, Searching) and query.search.candidates == "sparse":
            rules = side.search_input(model, rows[0]).rules
            scope = exchange_changeable(party, model, rules, declared_only=isinstance(query, Notice))
            side.agreed(scope[1])

        shares = compute_shares(party, query, granted, side, model, rows, scope)
        if query.checks_same_person:
            shares = shares._replace(opened=_for_same_person(party, side.key_hashes(), shares.opened))
        peer.pass_message(Commit, alice.store(shares) if alice else None)
        sizes = len(rows), shares.opened.shape[1], shares.sealed_bytes
        release = pass_release(peer, sizes, bob.charge(shares) if bob else None, granted.opens_prediction)
        if alice:
            alice.combine(release)

        if release.statuses[0] == Status.ANSWERED and isinstance(query, Explain):
            _explain(party, query, side, model, rows[0], scope)
        if release.statuses[0] == Status.ANSWERED and isinstance(query, Attribute):
            side.attributed(shapley_values.attribute(party, model, rows[0], side.attributed_output(model)))


def _for_same_person(party: Party, hashes: Ints, opened: Ints) -> Ints:
    noise = Stream(random_bytes(KEY_BYTES, "noise key")).words(len(opened), 1 + opened.shape[1])
    check = SamePerson(rows=len(hashes), keys=hashes.shape[1], words=opened.shape[1])
    return check.run(party.engine, hashes if party.side == "alice" else -hashes, opened, noise)


def _explain(party: Party, query: Explain, side: Side, model: Model, row: int, scope: Scope | None) -> None:
    own, goal = side.explanation_inputs(model, row)
    if scope is None:
        winners = nearest_rows(party, model, own.rules, row, goal.margins, query.k, query.search)
    else:
        own, scorer = replace(own, rules=scope[0]), predictor_of(party, model)
        options = find(party.engine, scorer, [own], scope[1], goal, query.k, query.search).options
        winners = open_options(party, own, options, query.k, query.search)
    theirs = model.setup.bob if party.side == "alice" else model.setup.alice
    side.explained(winners, exchange(party.peer, winners.own_columns, party.config.reveal, theirs))
