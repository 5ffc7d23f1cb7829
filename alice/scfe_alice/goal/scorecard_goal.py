"""Alice's goal for a scorecard's notices: its direction for the reasons, and the rest for the device."""

import numpy as np

from scfe_alice.goal.parsing import Goal
from scfe_core.type_aliases import Ints
from scfe_joint.families.family_by_name import family_of
from scfe_joint.model.shares.candidate_scorer_interface import LOGIT_BITS
from scfe_joint.model.shares.softmax import inverse_softmax
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.notice.format.scorecard_payload import DeviceSearch
from scfe_joint.protocol.messages import Notice
from scfe_joint.search.candidates.changeable_columns import ChangeableColumns
from scfe_joint.training.model_warnings import only_guesses
from scfe_mpc.fixed_point import to_fixed

_FAR = 2.0**24
"""Past any logit."""


def goal_pivot(goal: Goal) -> Ints:
    """The `pivot` of `ScorecardGoals`. Only a goal with two ends has one that people lie on both sides of."""
    target = goal.target()
    if goal.is_relative:
        pivot = -_FAR if goal.asks_for_less else _FAR
    elif target.only_falls:
        pivot = -_FAR
    elif target.high is None or (goal.code is not None and target.high == 1):
        pivot = _FAR
    elif goal.code is None:
        pivot = (target.high - goal.outcome.centre) / goal.outcome.scale
    else:
        pivot = np.diff(inverse_softmax(np.log([1 - target.high, target.high])))[0]
    sign = -1 if goal.code == 0 else 1  # the one logit of two classes is the second's lead
    return to_fixed([sign * np.clip(pivot, -_FAR, _FAR)], LOGIT_BITS)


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
