"""The search for advice, which Alice and Bob run alike: combine both parties' moves, then prune."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scfe_core.config.sections.study_and_policy import Search
from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_inequalities import WIDENING_UNIT, EncodedGoal
from scfe_joint.model.predictor_interfaces import Scorer
from scfe_joint.model.public_setup import Setup
from scfe_joint.protocol.job_context import Party
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput, value_words
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns
from scfe_joint.search.constraints.feasible_set import differs
from scfe_joint.search.reveal_to_peer import OwnColumns, Winners
from scfe_joint.search.shares.candidate_layout import MOST_MOVES, CandidateShape
from scfe_joint.search.shares.combine_changes import CombinationSearch
from scfe_joint.search.shares.option_order import OptionOrder
from scfe_joint.search.shares.pruning import FinalistCheck, Options
from scfe_mpc.engine_interface import BOTH, Engine, Owner
from scfe_mpc.fixed_point import zeros
from scfe_mpc.ranking.sort_keys import FAULT

_WIDENING = 1.25
"""The members share most of their rows, so they differ less than models trained anew do."""


class SearchResult(NamedTuple):
    """All of it is shares."""

    options: Options
    present: Ints
    """The outputs for the person as they are."""
    is_met: Ints


def find(
    engine: Engine,
    scorer: Scorer,
    search_inputs: Sequence[SearchInput],
    changeable: ChangeableColumns,
    goal: EncodedGoal,
    k: int,
    search: Search,
) -> SearchResult:
    """The options for one person, in no order, and enough of them to choose the best `k` from.

    A party gives its own among the `search_inputs`, and the clear twin gives both. The work is sized by the
    `changeable` columns. `scorer` is the model, and `goal` is this party's share of the person's goal.
    """
    setup = search_inputs[0].model.setup
    # With nothing to change, the search still scores the person. It then runs on one column with no moves.
    columns = {
        "alice": list(changeable.alice.columns),
        "bob": [0] if changeable.is_empty else list(changeable.bob.columns),
    }
    task = CombinationSearch(
        shape=scorer.shape,
        alice=_shape_of(setup, "alice", columns["alice"]),
        bob=_shape_of(setup, "bob", columns["bob"]),
        max_changes=search.max_changes,
        widening=round(WIDENING_UNIT * _WIDENING * search.margin),
        k=k,
    )
    candidates, person = task.blank_inputs(), zeros(setup.column_count)
    candidates[1].is_usable[0] = not scorer.uses_bob  # all that an absent Bob offers is to change nothing
    hides_time = scorer.uses_bob and len(search_inputs) == 1
    for own in search_inputs:
        at = BOTH.index(own.side)
        candidates[at] = own.candidates(
            scorer, search, task.sets[at], columns[own.side], hides_time=hides_time
        )
        person[setup.columns_of(own.side)] = value_words(own.model.schema, own.person)
    is_same = task.matches.same_columns([own.changes for own in candidates])
    finalists = task.run(engine, scorer.shared_weights, candidates, is_same, goal)

    count, variants, _ = finalists.logits.shape
    outputs = scorer.outputs_of(engine, np.vstack([*finalists.logits, finalists.person, finalists.present]))
    finalists = finalists._replace(logits=outputs[:-2].reshape(count, variants, -1), person=outputs[-2])
    check = FinalistCheck(
        finalists=count, undone=variants - 1, classes=setup.classes, columns=finalists.words.shape[1]
    )
    options, is_met = check.run(engine, finalists, goal)
    words = np.tile(person, (count, 1))
    words[:, columns["alice"] + [len(setup.alice) + at for at in columns["bob"]]] = options.words
    return SearchResult(options._replace(words=words), outputs[-1], is_met)


def _shape_of(setup: Setup, side: Owner, columns: Sequence[int]) -> CandidateShape:
    """Room for every move that these columns can have."""
    shapes = [setup.own_columns(side)[at] for at in columns]
    most = sum(shape.width if shape.kind == "category" else 2 for shape in shapes)
    return CandidateShape(columns=len(columns), moves=min(most, MOST_MOVES), is_guided=side == "alice")


def in_order(engine: Engine, found: SearchResult, k: int) -> list[Ints]:
    """Fresh shares of the flags, outputs and words of the best `k` options, and in a last row the person's.

    An option's flags say whether it exists and whether it is sure. The person's are `is_met` and a zero.
    """
    options, present, is_met = found
    rows = np.column_stack([options.exists, options.is_sure, options.outputs, options.words])
    person = np.concatenate([is_met, zeros(1), present, zeros(options.words.shape[1])])
    task = OptionOrder(finalists=len(rows), k=k, width=len(person))
    return np.hsplit(task.run(engine, options.keys, options.exists, rows, person), [2, 2 + len(present)])


def open_options(
    party: Party, search_input: SearchInput, options: Options, k: int, search: Search
) -> Winners:
    """The party's ranker picks the best `k`. Each party learns their number, and its own values in them."""
    engine, model, person = party.engine, search_input.model, search_input.person
    tickets = options.exists * (1 + np.arange(len(options.exists)))
    keys = options.keys + FAULT * (engine.constant(1) - options.exists)
    winners = party.open_winners(
        np.column_stack([keys, tickets]), min(k, len(keys)), as_in_paper=search.ranking == "paper"
    )
    if any(not 0 <= winner < len(keys) for winner in winners):
        raise party.peer.fault("took part in a ranking that named no candidate")
    told = np.column_stack([options.is_sure, options.outputs])[winners]
    told = engine.open(told, "winners' predictions", ("alice",))
    opened = {
        side: engine.open(options.words[winners, model.setup.columns_of(side)], "winners' values", (side,))
        for side in BOTH
    }
    values = opened[party.side].view(np.float64)
    is_changed = differs(values, value_words(model.schema, person).view(np.float64))
    own_columns = OwnColumns(model.people.fields, person, np.where(is_changed, values, person), is_changed)
    return Winners(own_columns, told[:, 1:], told[:, 0])
