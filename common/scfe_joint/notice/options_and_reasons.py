"""What Alice and Bob run alike for a notice: the options and the reasons, of which nothing is opened."""

from collections.abc import Sequence

from scfe_core.config.sections.study_and_policy import Search
from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_inequalities import EncodedGoal
from scfe_joint.model.predictor_interfaces import Scorer
from scfe_joint.notice.format.payload import Payload
from scfe_joint.notice.reason_inputs import reason_inputs
from scfe_joint.notice.shares.reason_codes import ReasonCodes
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns
from scfe_joint.search.sparse_search import find, in_order
from scfe_mpc.engine_interface import BOTH, Engine
from scfe_mpc.fixed_point import zeros


def find_payload(
    engine: Engine,
    scorer: Scorer,
    search_inputs: Sequence[SearchInput],
    changeable: ChangeableColumns,
    goal: EncodedGoal,
    k: int,
    search: Search,
) -> Payload:
    """Shares of all that a notice tells beyond the person's own facts. The arguments are those of `find`."""
    found = find(engine, scorer, search_inputs, changeable, goal, k, search)
    flags, outputs, words = in_order(engine, found, k)
    exists, columns = reasons(engine, scorer, search_inputs, goal)
    return Payload(
        exists=flags[:k, 0],
        is_sure=flags[:k, 1],
        outputs=outputs[:k],
        values=words[:k],
        present=outputs[k],
        is_met=flags[k, :1],
        reason_exists=exists,
        reason_columns=columns,
        zero=flags[k, 1:],
    )


def reasons(
    engine: Engine, scorer: Scorer, search_inputs: Sequence[SearchInput], goal: EncodedGoal
) -> tuple[Ints, Ints]:
    """Shares of whether each reason exists, and of its place among both parties' columns."""
    setup = search_inputs[0].model.setup
    task = ReasonCodes(shape=scorer.shape, alice=len(setup.alice), bob=len(setup.bob))
    inputs, is_passed_over = task.blank_inputs(), zeros(setup.column_count)
    is_passed_over[setup.columns_of("bob")] = not scorer.uses_bob
    for own in search_inputs:
        inputs[BOTH.index(own.side)], is_passed_over[setup.columns_of(own.side)] = reason_inputs(scorer, own)
    return task.run(engine, scorer.shared_weights, inputs, is_passed_over, goal)
