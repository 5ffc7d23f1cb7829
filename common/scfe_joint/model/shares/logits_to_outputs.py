"""From a model's logits to its outputs: a number, or a weight for each class."""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CLASSES
from scfe_core.type_aliases import Ints
from scfe_joint.model.shares import softmax
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import FRACTION_BITS, zeros

OUTPUT_BITS = 29
"""No activation or output of a sound model reaches 2^29, whatever its input."""
_LOGIT_GAP_BITS = 21 + FRACTION_BITS


def logit_count(classes: int) -> int:
    """Two classes take one logit, which is the second's lead over the first."""
    return classes if classes > 2 else 1


def class_weights(engine: Engine, logits: Ints, classes: int, bits: int = _LOGIT_GAP_BITS) -> Ints:
    """Each class's probability, scaled so that the largest is one. A number stays as it is."""
    if not classes:
        return logits
    if classes == 2:
        logits = np.hstack([np.zeros_like(logits), logits])
    return softmax.exponentials(engine, logits, [classes], bits)


class InverseLink(Task):
    """The link function alone, for a search that has kept the logits."""

    rows: int = Field(ge=1, le=1 << 16)
    classes: int = Field(ge=0, le=MAX_CLASSES)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, logit_count(self.classes)))

    def run(self, engine: Engine, logits: Ints) -> Ints:
        engine.announce(self)
        return class_weights(engine, logits, self.classes, OUTPUT_BITS + FRACTION_BITS + 1)
