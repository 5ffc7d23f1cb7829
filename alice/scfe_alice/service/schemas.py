"""What the service takes and gives, as its OpenAPI page shows them."""

from typing import Annotated, Generic, TypeVar

from pydantic import Field, StringConstraints

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.config.sections.study_and_policy import Candidates
from scfe_core.limits import MAX_CHANGES, MAX_K, MAX_NAME_LENGTH
from scfe_core.type_aliases import Record
from scfe_joint.result_types import Prediction, Result, Unanswered

Answer = TypeVar("Answer", bound=Prediction)
Id = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_LENGTH)]


class RequestBody(Record):
    ids: list[Id] = Field(min_length=1, description="The people, by the ID that both parties share.")
    consents: dict[Id, Annotated[str, StringConstraints(max_length=2000)]] | None = Field(
        None, description="Each person's consent token, by ID. One buys one `notice` or `predict`."
    )
    model: str | None = Field(None, description="By default, the current one.")
    live: bool = Field(False, description="Answer from both parties' present rows.")
    values: dict[Id, dict[str, bool | int | float | str | None]] | None = Field(
        None, description="Alice's own values, by ID and column. They imply `live`."
    )


class PredictBody(RequestBody):
    fall_back: bool = Field(False, description="Where Bob lacks a person or is down, predict without him.")


class SearchBody(RequestBody):
    goal: str | None = Field(None, description="By default, the one under `decision`.")
    k: int = Field(10, ge=1, le=MAX_K, description="The most options to give.")
    max_changes: int | None = Field(
        None, ge=1, le=MAX_CHANGES, description="The most columns that one option changes."
    )
    constraints: dict[str, ColumnRule] | None = Field(
        None, description="Tighter rules for Alice's columns, written as `columns` is in her config."
    )


class NoticeBody(SearchBody):
    fall_back: bool = Field(False, description="Where Bob lacks a person or is down, write it without him.")


class ExplainBody(SearchBody):
    candidates: Candidates | None = None


class Reply(Result, Generic[Answer]):
    answers: list[Answer | Unanswered] = Field(description="One for each ID, in their order.")


class Health(Result):
    is_ready: bool
    model: str | None = Field(description="The current model, if it is there.")
    peers_stand_by: bool = Field(description="Whether links to Bob and to any helper are open.")
    failing: list[str] = Field(description="Any of `records`, `disk`, `table`, `model` and `bob`.")
