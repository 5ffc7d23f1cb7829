"""Shapley values as one public linear map of shared predictions."""

from pydantic import Field

from scfe_core.limits import MAX_CLASSES, MAX_COLUMNS
from scfe_core.type_aliases import Ints
from scfe_joint.model.shares.softmax import reciprocals
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import zeros

MOST_ROWS = 1 << 15
WEIGHT_BITS = 32


class ShapleyValues(Task):
    rows: int = Field(ge=1, le=MOST_ROWS)
    outputs: int = Field(ge=1, le=MAX_CLASSES)
    columns: int = Field(ge=1, le=2 * MAX_COLUMNS)

    def deal(self, engine: Engine) -> None:
        self.run(engine, zeros(self.rows, self.outputs), zeros(self.outputs), zeros(self.columns, self.rows))

    def run(self, engine: Engine, outputs: Ints, chosen_class: Ints, weights: Ints) -> Ints:
        """Shares of every column's value. `chosen_class` is Alice's one-hot input."""
        engine.announce(self)
        return engine.truncate(weights @ worths_of(engine, outputs, chosen_class), WEIGHT_BITS)


def worths_of(engine: Engine, outputs: Ints, chosen_class: Ints) -> Ints:
    """A number as it is, or the probability of the chosen class."""
    classes = outputs.shape[1]
    if classes == 1:
        return outputs[:, 0]
    chosen = engine.matmul(outputs, chosen_class[:, None])[:, 0]
    return engine.truncate(engine.multiply(chosen, reciprocals(engine, outputs.sum(axis=1), classes)))
