"""The messages of `inspect` and `synthetic`."""

from pydantic import Field

from scfe_core.config.sections.study import Search
from scfe_core.limits import MAX_COLUMNS
from scfe_core.tables import table
from scfe_core.wire.frames import Message
from scfe_joint.model.storage.store import ModelId
from scfe_joint.protocol.messages import Request, Validate


class Inspect(Validate):
    """`scfe_joint.jobs.inspect` has the messages that follow."""

    search: Search
    """For the sample letters."""


class ReportCode(Message):
    code: str | None = Field(pattern="^[0-9A-Z-]{1,40}$")
    """Only under `allow_inspection`."""


class Synthetic(Request):
    model: ModelId


class SyntheticFields(Message):
    """The types and labels of Bob's synthetic columns. Their values follow."""

    fields: tuple[table.Field, ...] = Field(max_length=MAX_COLUMNS)
