"""The messages between Alice and Bob. She asks; he grants, or aborts with his reason.

The modules in `scfe_joint.jobs` give their order.
"""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, AwareDatetime, Field, StringConstraints, model_validator

from scfe_core.config.sections.decision_and_letter import Organisation
from scfe_core.config.sections.link import Keys
from scfe_core.config.sections.study_and_policy import Lookup, Policy, Preparation, Search
from scfe_core.limits import MAX_CLASSES, MAX_COLUMNS, MAX_IDS_PER_REQUEST, MAX_K, MAX_NAME_LENGTH
from scfe_core.tables import table
from scfe_core.tables.column_encoding import ColumnShape
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_joint.model.public_setup import Shapes
from scfe_joint.model.storage.model_folder import ModelId
from scfe_joint.model.storage.stored_rows import AlignmentId
from scfe_joint.model.storage.training_step_types import STEPS

RequestId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{12}$")]
PROOF_BYTES = 32
"""Of what Alice sends for a consent token."""


class Terms(Message):
    policy: Policy
    """Without the path of his opt-out list."""
    queries_left: int
    prepares_left: int
    has_helper: bool


class ReadinessProbe(Message):
    """Asks Bob whether he could answer now, from the model if one is named."""

    model: ModelId | None


class ReadinessReply(Message):
    is_ready: bool


class JobRequest(Message):
    """The first message of a job."""

    has_helper: bool = True
    """Whether Alice's config names one. Bob refuses unless his agrees."""


class Standby(JobRequest):
    """Both join the job now, and its request comes when there is one, or else `Finished`."""


class Prepare(JobRequest):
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


class Refresh(JobRequest):
    model: ModelId
    alignment: AlignmentId


class LinkRequest(JobRequest):
    """Aligns the tables, only to count the matches."""


class Ready(Message):
    """Bob has charged a `refresh` or a `link`, or Alice has accepted her new rows."""


class Remove(JobRequest):
    models: tuple[ModelId, ...] = Field(min_length=1, max_length=1000)


class Validate(JobRequest):
    """The places of the newer people follow, if it is about them."""

    model: ModelId
    alignment: AlignmentId
    newer: int = Field(ge=0, le=MAX_IDS_PER_REQUEST)
    has_groups: bool


class Inspect(Validate):
    search: Search
    """For the sample letters."""


class ReportCode(Message):
    code: str | None = Field(pattern="^[0-9A-Z-]{1,40}$")
    """Only under `allow_inspection`."""


class Synthetic(JobRequest):
    model: ModelId


class SyntheticFields(Message):
    """The types and labels of Bob's synthetic columns. Their values follow."""

    fields: tuple[table.Field, ...] = Field(max_length=MAX_COLUMNS)


class Query(JobRequest):
    model: ModelId
    alignment: AlignmentId | None = None
    """That of Alice's stored rows. Bob answers only from rows of the same one."""
    count: int = Field(ge=1, le=MAX_IDS_PER_REQUEST)
    lookup: Lookup | Literal["consent"] | None = None
    """How Bob finds each person's present row. None asks for an answer from the stored rows."""
    link_keys: Keys | None = None
    """Those of Alice's model, where the parties share no ID. She then names people by their places."""
    has_own_values: bool = False
    """Not told under a consent, which covers them."""

    @property
    def is_live_without_consent(self) -> bool:
        return self.lookup not in (None, "consent")

    @property
    def checks_same_person(self) -> bool:
        """Without a shared ID, a token does not show by itself that it is the applicant's own."""
        return self.lookup == "consent" and bool(self.link_keys)

    @property
    def can_be_replayed(self) -> bool:
        """Whether all that Alice learns is in Bob's last message about a person."""
        return isinstance(self, Predict | Notice)


class Predict(Query):
    pass


class Searching(Query):
    k: int = Field(ge=1, le=MAX_K)
    search: Search


class Explain(Searching):
    pass


class Notice(Searching):
    def objection(self, preparation: Preparation) -> tuple[str, str] | None:
        """Why this request cannot give a notice, and what would."""
        if preparation.protection == "plain":
            return "a plain model shows Alice what a notice would hide", "prepare a sealed model"
        if self.search.ranking == "paper":
            return "`ranking: paper` shows Alice what a notice would hide", "use `ranking: sieve`"
        if self.search.candidates == "pool":
            return "whole synthetic rows are no advice to send to a person", "use `candidates: sparse`"
        return None


class Attribute(Query):
    pass


class Replay(JobRequest):
    """Asks again for what Bob released for some answers, whose names follow. The rest are its sizes."""

    count: int = Field(ge=1, le=MAX_IDS_PER_REQUEST)
    words: int = Field(ge=1, le=1 << 10)
    sealed_bytes: int = Field(ge=0)
    opens_prediction: bool

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.count * self.sealed_bytes > 1 << 28:
            raise ValueError("it asks for too many bytes")
        return self


class AskedIds(Message):
    size: int = Field(ge=0, le=MAX_IDS_PER_REQUEST * (4 * MAX_NAME_LENGTH + 1))


class Granted(Message):
    request: RequestId
    needs_consent: bool = False
    """If so, the job ends here."""
    opens_prediction: bool = False
    """Otherwise he releases only the decision."""
    holder: Organisation | None = None
    reason_labels: tuple[str, ...] = Field((), max_length=MAX_COLUMNS)
    """Only for a notice under `release: reasons`: Bob's name and contact, and the labels of his columns."""
    rows_as_of: AwareDatetime | None = None
    """For a live answer without consent."""


class NextPass(Message):
    """Alice has recorded all earlier answers, and asks about this many more people."""

    count: int = Field(ge=0, le=MAX_IDS_PER_REQUEST)


class Commit(Message):
    """Alice has stored her shares of a pass, so Bob may charge it."""


class Saved(Message):
    """The sender's part is on disk, so the receiver may rely on it."""


REQUESTS: tuple[type[JobRequest], ...] = (
    Standby,
    LinkRequest,
    Prepare,
    Refresh,
    Remove,
    Validate,
    Inspect,
    Synthetic,
    Predict,
    Explain,
    Attribute,
    Notice,
    Replay,
)
"""All that a job can begin with."""


def pass_ids(link: Link, at_most: int, ids: list[str] | None) -> list[str]:
    """The party that has the `ids` sends them, and the other receives up to `at_most`."""
    if ids is not None:
        text = np.frombuffer("\n".join(ids).encode(), np.uint8)
        link.send(AskedIds(size=len(text)))
        link.send_array("ids", text)
        return ids
    text = link.receive_array("ids", np.uint8, (link.receive(AskedIds).size,))
    ids = text.tobytes().decode(errors="replace").split("\n", at_most) if len(text) else []
    if len(ids) > at_most or not all(0 < len(person) <= MAX_NAME_LENGTH for person in ids):
        raise link.fault("asked for too many IDs, or too long a one")
    return ids


def answer_id(request: str, place: int) -> str:
    """Names one person's answer in both parties' records."""
    return f"{request}-{place + 1}"
