"""What one party sees of an explanation or an attribution, as numbers that the clear twin works out."""

from typing import NamedTuple

import numpy as np

from scfe.auditing.attacker.attacked_people_and_columns import PEER
from scfe.clear_twin import Found, Twin
from scfe_core.config.sections.study_and_policy import Reveal
from scfe_core.type_aliases import Floats
from scfe_joint.attribution import shapley_values
from scfe_joint.search.constraints.feasible_set import differs
from scfe_mpc.engine_interface import BOTH, Owner


class ExplanationView(NamedTuple):
    """It has a row for each option. NaN stands for what is not shown."""

    own: Floats
    """New values in this party's columns."""
    predictions: Floats
    """Bob's have no columns."""
    is_changed: Floats
    directions: Floats
    to: Floats
    summary: Floats
    """These four concern the peer's columns. The summary's rows are the mean, minimum and maximum."""


def view_in_twin(twin: Twin, found: Found, side: Owner, level: Reveal) -> ExplanationView:
    """`level` is the peer's."""
    is_changed = differs(found.values, found.person)
    new = np.where(is_changed, found.values, np.nan)
    own, peer = twin.setup.columns_of(side), twin.setup.columns_of(PEER[side])
    is_ordered = np.array([shape.kind != "category" for shape in twin.setup.peer_columns(side)])
    directions = np.nan_to_num(np.sign(new[:, peer] - found.person[peer])) * is_ordered * (level != "changed")
    summary = np.full((3, len(is_ordered)), np.nan)
    if level in ("summary", "values"):
        for at in np.flatnonzero(is_ordered & is_changed[:, peer].any(axis=0)):
            values = found.values[:, peer][is_changed[:, peer][:, at], at]
            summary[:, at] = values.mean(), values.min(), values.max()
    predictions = twin.outcome.numbers(found.outputs)
    return ExplanationView(
        new[:, own],
        predictions if side == "alice" else predictions[:, :0],
        is_changed[:, peer].astype(np.float64),
        directions,
        new[:, peer] if level == "values" else np.full_like(directions, np.nan),
        summary,
    )


def attributions_in_twin(
    twin: Twin, person: Floats, backgrounds: int = shapley_values.BACKGROUND_ROWS
) -> dict[Owner, Floats]:
    """For each party, its own columns' Shapley values and then the peer's sum, in the network's units."""
    plan = shapley_values.sample_coalitions(twin.setup.column_count, twin.setup.preparation.seed)
    background = np.hstack([model.pool[: shapley_values.BACKGROUND_ROWS] for model in twin.models.values()])
    is_used = plan.background < backgrounds
    mixed = np.where(plan.coalitions[is_used], person, background[plan.background[is_used]])
    code = twin.outputs(person[None])[0].argmax()
    worths = twin.numbers(mixed)[:, code]
    values = plan.weights[:, is_used] / is_used.mean() @ (worths - twin.outcome.centre) / twin.outcome.scale
    own = {side: values[twin.setup.columns_of(side)] for side in BOTH}
    return {side: np.append(own[side], own[PEER[side]].sum()) for side in BOTH}
