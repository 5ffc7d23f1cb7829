"""Works out one person's goal on shares, where it depends on their prediction, as +10%.. does.

The goal is Alice's private input, of which Bob's share is zero. Its size depends on the model alone.
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CLASSES
from scfe_core.type_aliases import Ints
from scfe_joint.goal.shares.goal_inequalities import EncodedGoal, blank_goal
from scfe_joint.model.shares.candidate_scorer_interface import LOGIT_BITS
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import FRACTION_BITS, ONE, zeros

RATE_BITS = 24
MAX_RATE = 50
MAX_OUTPUT = 256
"""In standard deviations of the outcome. With `MAX_RATE`, it keeps a relative bound from overflowing."""


class RelativeBounds(NamedTuple):
    """How a goal such as +10%..+15% follows a standardised prediction y. An absolute goal has zeros here.

    Each end moves by `follows` * y + `rates` * |y + `centre`|.
    """

    follows: Ints
    rates: Ints
    centre: Ints
    width: Ints
    """Between the ends, before they move."""
    is_two_sided: Ints
    room: Ints
    """That a sure option leaves, unless a quarter of the width is less."""


class GoalInput(NamedTuple):
    """Alice's goal for a person whose prediction she does not know."""

    from_below: EncodedGoal
    from_above: EncodedGoal
    relative: RelativeBounds


def blank_goal_input(classes: int) -> GoalInput:
    relative = RelativeBounds(zeros(2), zeros(2), zeros(1), zeros(1), zeros(1), zeros(1))
    return GoalInput(blank_goal(classes), blank_goal(classes), relative)


class PersonalGoal(Task):
    """Nobody learns on which side of the goal the person stands, or where a relative goal lies."""

    classes: int = Field(ge=0, le=MAX_CLASSES)

    def deal(self, engine: Engine) -> None:
        self.run(engine, blank_goal_input(self.classes), zeros(self.classes or 1))

    def run(self, engine: Engine, goal: GoalInput, outputs: Ints) -> EncodedGoal:
        engine.announce(self)
        below, above = goal.from_below, goal.from_above
        if not self.classes:
            offsets, margins = _movement(engine, goal.relative, outputs)
            below, above = (
                own._replace(
                    offsets=own.offsets + offsets,
                    near_offsets=own.near_offsets + offsets[0, end],
                    margins=own.margins._replace(offsets=own.margins.offsets + margins),
                )
                for end, own in enumerate((below, above))
            )
        is_above = below.margins.missed_by(engine, outputs[None])[:, 1]
        return below.filled(below.words + engine.multiply(is_above, above.words - below.words))


def _movement(engine: Engine, relative: RelativeBounds, output: Ints) -> tuple[Ints, Ints]:
    """What is added to the offsets of the goal's inequalities on the logits, and to those on the output."""
    output = engine.clip(output, MAX_OUTPUT * ONE)
    size = 2 * engine.relu(output + relative.centre) - (output + relative.centre)
    factors = np.stack([relative.follows << RATE_BITS, relative.rates])
    low, high = engine.truncate(engine.multiply(factors, np.stack([output, size])).sum(axis=0), RATE_BITS)[
        :, None
    ]
    width = engine.relu(relative.width + high - low)  # and so a quarter of it, with two more bits
    room = 4 * relative.room - engine.relu(4 * relative.room - width)
    rooms = np.stack([room, room + engine.multiply(relative.is_two_sided, width - room), zeros(1)])
    ends = np.concatenate([-low, high])
    return (4 * ends - rooms) << (LOGIT_BITS - FRACTION_BITS - 2), ends
