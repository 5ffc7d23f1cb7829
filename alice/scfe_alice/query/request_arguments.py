"""A caller's request, and the checks of its arguments. All of them come before Alice dials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict, TypeVar

from pydantic import BaseModel, ValidationError

from scfe_alice.goal.decision_rule import DecisionRule
from scfe_alice.goal.parsing import Goal, parse_goal
from scfe_core.config.loading import describe_faults
from scfe_core.config.node_configs import AliceConfig
from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.config.sections.study_and_policy import Candidates
from scfe_core.errors import InputError
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.messages import Attribute, Explain, Notice, Predict, Query, Searching
from scfe_joint.result_types import Result, Unanswered
from scfe_joint.search.constraints.column_rules import Rules

Action = Literal["predict", "explain", "notice", "attribute"]
Ids = str | Sequence[str]
Values = Mapping[str, Mapping[str, object]]
Constraints = Mapping[str, ColumnRule | Mapping[str, Any]]
Checked = TypeVar("Checked", bound=BaseModel)
_QUERIES: dict[str, type[Query]] = {
    kind.__name__.lower(): kind for kind in (Predict, Explain, Notice, Attribute)
}


class RequestOptions(TypedDict, total=False):
    """The keyword arguments that `predict`, `explain` and `notice` share."""

    model: str | None
    """Another model than the current one."""
    consents: Mapping[str, str] | None
    """Each person's consent token, by ID. The answer is then from both parties' present rows."""
    live: bool
    """Answer from both parties' present rows, where Bob requires no consent."""
    values: Values | None
    """Alice's own values, as `{ID: {column: value}}`. They imply `live`."""
    each: Callable[[Any], object] | None
    """Called with every answer as soon as it is ready."""
    unanswered: Callable[[Unanswered], object] | None
    """Keeps the batch going, and is called for every ID that has no answer, in its turn. Without it, the
    exception that ends a batch holds the answers that were ready as `finished`."""
    repeats: str | None
    """The `request` of the first `Unanswered` of a batch that was cut off, so that nothing is paid twice.
    A retry with the same consent tokens does not need it."""


class ReplyStore(Protocol):
    """Keeps a request's results, for a caller who may ask again."""

    @property
    def key(self) -> str:
        """The same for every attempt at the request."""

    def keep(self, results: Mapping[int, Result]) -> None:
        """By their places in the request. It is called in the transaction that records them."""


@dataclass(frozen=True)
class Request:
    """`RequestOptions` and the methods of `Alice` explain the fields."""

    action: Action
    ids: Ids
    model: str | None = None
    consents: Mapping[str, str] | None = None
    live: bool = False
    values: Values | None = None
    each: Callable[[Any], object] | None = None
    unanswered: Callable[[Unanswered], object] | None = None
    repeats: str | None = None
    fall_back: bool = False
    goal: str | None = None
    k: int = 10
    max_changes: int | None = None
    candidates: Candidates | None = None
    constraints: Constraints | None = None
    of_class: str | None = None
    out: Path | None = None
    """The folder for notices. Without one, each result holds its file's text."""
    print_to: Path | None = None
    """The folder for letters to post."""
    replies: ReplyStore | None = None
    is_wanted: Callable[[], bool] = lambda: True
    """Asked before each charge. Once it is false, the request ends."""

    @property
    def is_live(self) -> bool:
        return self.live or bool(self.values) or self.consents is not None

    def query(self, config: AliceConfig, model: Model) -> Query:
        """What Bob is told, but for the number of people."""
        kind = _QUERIES[self.action]
        fields: dict[str, object] = {"model": model.id, "count": 1, "link_keys": model.link_keys}
        if self.consents is not None:
            fields["lookup"] = "consent"
        elif self.is_live:
            fields |= {"lookup": config.study.lookup, "has_own_values": bool(self.values)}
            if model.link_keys:  # both hold everyone who has a place, so there is nothing to hide
                fields |= {"lookup": "direct", "alignment": model.alignment}
        else:
            fields["alignment"] = model.alignment
        if issubclass(kind, Searching):
            given = {"candidates": self.candidates, "max_changes": self.max_changes}
            search = config.study.search.model_dump() | {k: v for k, v in given.items() if v is not None}
            fields |= {"k": self.k, "search": search}
        query = checked(kind, fields, "the request")
        if isinstance(query, Notice) and (objection := query.objection(model.setup.preparation)):
            raise InputError(*objection)
        if isinstance(query, Notice):
            config.letter.require_name_and_contact("Alice")
        if self.print_to and not config.decision:
            raise InputError("a printed letter states a decision, and Alice's config has no `decision`")
        return query

    def rules(self, config: AliceConfig, model: Model) -> Rules:
        extra = {
            name: checked(ColumnRule, rule, f"the constraint on `{name}`")
            for name, rule in (self.constraints or {}).items()
        }
        return Rules.of(config, model.people, extra)

    def parsed_goal(self, config: AliceConfig, model: Model) -> Goal:
        if self.goal is not None:
            return parse_goal(self.goal, model.outcome)
        if rule := DecisionRule.of(config.decision, model.outcome):
            return rule.goal
        raise InputError("no goal is given", "give --goal, or a `decision` in the config")


def checked(kind: type[Checked], value: object, subject: str) -> Checked:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{subject} is not valid:\n{describe_faults(error, kind)}") from None
