"""Alice's goal for a scorecard's notices: its direction for the reasons, and the rest for the device."""

import numpy as np

from scfe_alice.goal.parsing import Goal
from scfe_joint.families.lookup import family_of
from scfe_joint.model.storage.store import Model
from scfe_joint.notice.format.scorecard_payload import DeviceSearch
from scfe_joint.notice.shares.scorecard_notices import ReasonGoal, blank_reason_goal
from scfe_joint.protocol.messages import Notice
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns
from scfe_joint.training.model_warnings import only_guesses


def reason_goal(goal: Goal) -> ReasonGoal:
    rises = -1 if goal.code == 0 else 1  # the one logit of two classes is the second's lead
    if goal.is_relative:
        return blank_reason_goal(0)._replace(signs=np.full(2, -1 if goal.asks_for_less else 1))
    target = goal.target()
    falls = np.array([target.only_falls, target.high is not None])
    return ReasonGoal(target.margins, np.where(falls, -rises, rises))


def device_search(model: Model, query: Notice, changeable: ChangeableColumns) -> DeviceSearch | None:
    """None for the other families, whose options are found on shares."""
    family, margin = family_of(model.setup), query.search.margin
    if not family.is_additive:
        return None
    return DeviceSearch(
        columns=(*changeable.alice.columns, *(len(model.setup.alice) + at for at in changeable.bob.columns)),
        k=query.k,
        max_changes=query.search.max_changes,
        margin=margin,
        room=None if only_guesses(model) else margin * family.robust_margin(model.trained),
    )
