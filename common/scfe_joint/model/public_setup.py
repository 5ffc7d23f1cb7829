"""What both data parties know about a model."""

from typing import Annotated

from pydantic import AfterValidator, Field

from scfe_core.config.sections.study_and_policy import Preparation
from scfe_core.limits import MAX_COLUMNS, MAX_WIDTH
from scfe_core.tables.column_encoding import ColumnShape
from scfe_core.type_aliases import Record
from scfe_joint.model.shares.output_heads import Head
from scfe_mpc.engine_interface import Owner


def _within_limits(shapes: tuple[ColumnShape, ...]) -> tuple[ColumnShape, ...]:
    if _width(shapes) > MAX_WIDTH or any(shape.kind != "category" and shape.width > 2 for shape in shapes):
        raise ValueError("the columns are too wide")
    return shapes


Shapes = Annotated[tuple[ColumnShape, ...], Field(max_length=MAX_COLUMNS), AfterValidator(_within_limits)]


class Setup(Record):
    preparation: Preparation
    alice: Shapes
    bob: Shapes
    outcome: ColumnShape
    aligned: int
    training_rows: int
    held_out_rows: int

    @property
    def synthetic_rows(self) -> int:
        """By default as many as there are people, but enough to find donors and few enough to rank."""
        return self.preparation.synthetic_rows or min(max(self.aligned, 5_000), 25_000)

    @property
    def is_sampled(self) -> bool:
        """Whether Bob's synthetic columns are drawn with noise."""
        return self.preparation.generator != "regress"

    @property
    def column_count(self) -> int:
        return len(self.alice) + len(self.bob)

    def columns_of(self, side: Owner) -> slice:
        """Within Alice's columns followed by Bob's."""
        return slice(0, len(self.alice)) if side == "alice" else slice(len(self.alice), self.column_count)

    def own_columns(self, side: Owner) -> tuple[ColumnShape, ...]:
        return self.alice if side == "alice" else self.bob

    def peer_columns(self, side: Owner) -> tuple[ColumnShape, ...]:
        return self.bob if side == "alice" else self.alice

    @property
    def classes(self) -> int:
        """Zero for a number."""
        return self.outcome.width if self.outcome.kind == "category" else 0

    def width(self, side: Owner) -> int:
        """Of that party's columns, once they are encoded."""
        return _width(self.own_columns(side))

    @property
    def heads(self) -> tuple[Head, ...]:
        """What the model predicts."""
        return _heads(self.outcome, sees=self.width("bob"))

    @property
    def generator_heads(self) -> tuple[Head, ...]:
        """What the generator predicts: each of Bob's columns, from Alice's and from his earlier ones."""
        return tuple(
            head for at, shape in enumerate(self.bob) for head in _heads(shape, _width(self.bob[:at]))
        )

    @property
    def heads_of_columns(self) -> list[range]:
        """The places among `generator_heads` of each of Bob's columns."""
        ranges = [range(0)]
        for shape in self.bob:
            ranges.append(range(ranges[-1].stop, ranges[-1].stop + len(_heads(shape, 0))))
        return ranges[1:]


def _width(shapes: tuple[ColumnShape, ...]) -> int:
    return sum(shape.width for shape in shapes)


def _heads(shape: ColumnShape, sees: int) -> tuple[Head, ...]:
    """A number that may be missing takes two: its value, and the choice between present and missing."""
    if shape.kind == "category":
        return (Head(kind="choice", size=shape.width, sees=sees),)
    if shape.width == 1:
        return (Head(kind="value", sees=sees),)
    return Head(kind="value", sees=sees, has_gaps=True), Head(kind="choice", size=2, sees=sees)
