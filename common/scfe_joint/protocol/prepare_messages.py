"""The messages of `prepare` and `refresh`. `jobs/prepare.py` gives their order."""

from typing import Annotated

from pydantic import AfterValidator, Field

from scfe_core.config.sections.study import Preparation
from scfe_core.limits import MAX_CLASSES
from scfe_core.tables.schema import ColumnShape
from scfe_core.wire.frames import Message
from scfe_joint.model.metadata import Shapes
from scfe_joint.model.storage.store import STEPS, ModelId
from scfe_joint.model.storage.stored_rows import AlignmentId
from scfe_joint.protocol.messages import Request


class Prepare(Request):
    preparation: Preparation
    new_model: ModelId
    old_model: ModelId | None
    """A model that Alice began from the same data and study."""
    finished_steps: int = Field(ge=0, le=len(STEPS))
    alignment: AlignmentId
    """Both store it with the rows, if these are aligned anew."""


class Resume(Message):
    """Bob accepts the study."""

    finished_steps: int | None = Field(ge=0, le=len(STEPS))
    """The steps of the old model that both keep. None means that they begin the new one."""
    opens_scores: bool
    """Whether he has charged a validation, for which Alice sees the held-out scores."""
    min_overlap: int = Field(ge=1)
    """His policy's. Only Alice can check that so many people have an outcome."""


def _predictable(shape: ColumnShape) -> ColumnShape:
    if shape.width not in (range(2, MAX_CLASSES + 1) if shape.kind == "category" else [1]):
        raise ValueError("the outcome has the wrong width")
    return shape


class AliceColumns(Message):
    columns: Shapes
    outcome: Annotated[ColumnShape, AfterValidator(_predictable)]
    is_oriented: bool
    """The outcome is a number, or the second of two classes is favourable. An `effect` needs that."""


class BobColumns(Message):
    columns: Shapes = Field(min_length=1)


class Refresh(Request):
    model: ModelId
    alignment: AlignmentId


class Link(Request):
    """Aligns the tables, only to count the matches."""


class Ready(Message):
    """Bob has charged a `refresh` or a `link`, or Alice has accepted her new rows."""
