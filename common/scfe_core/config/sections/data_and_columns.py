"""The `data` and `columns` sections: where a party's table is, and its private rules per column."""

import codecs
import datetime
import math
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import unquote

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    TypeAdapter,
    field_validator,
    model_validator,
)

from scfe_core.config.formula_parser import parse
from scfe_core.config.loading import as_text
from scfe_core.config.value_types import ConfigPath, DatabaseUrl, read_secret
from scfe_core.limits import MAX_NAME_LENGTH
from scfe_core.text_normalisation import fold, normalise
from scfe_core.type_aliases import Cell, Kind, Record

_WHOLE_ID = re.compile(r"(-?(?:0|[1-9]\d*))[.,](?:00?|0{4,})")
"""Not with three zeros, since 12.000 may be twelve thousand."""
KEY_SEPARATOR = "/"
"""Between the parts of an ID of several columns. Within a part it is escaped, so keys cannot collide."""


def _checked_bound(bound: float | str) -> float | str:
    try:
        return datetime.date.fromisoformat(bound).isoformat() if isinstance(bound, str) else bound
    except ValueError:
        raise ValueError("should be a number such as 1250.5, or a date such as 2024-01-31") from None


def _checked_change(change: float | str) -> float | str:
    with suppress(ValueError):
        if 0 < float(str(change).removesuffix("%")) < math.inf:
            return change
    raise ValueError("should be an amount above zero such as 500, or a share such as 20%")


def _checked_relation(text: str) -> str:
    parse(text)
    return text.strip()


Change = Annotated[float | str, Field(union_mode="left_to_right"), AfterValidator(_checked_change)]
"""An amount, or as text, a percentage of the person's value."""
RelationText = Annotated[str, AfterValidator(_checked_relation)]
Bound = Annotated[float | str, Field(union_mode="left_to_right"), AfterValidator(_checked_bound)]
"""A number, or an ISO date for a date column."""
Label = Annotated[
    str, BeforeValidator(lambda given: given if isinstance(given, Collection) else as_text(given))
]
Name = Annotated[Label, StringConstraints(min_length=1, max_length=MAX_NAME_LENGTH)]


class FileFormat(Record):
    """The settings for reading a table. Most are inferred from the file unless they are given."""

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    names: tuple[str, ...] | None = Field(None, min_length=1)
    """Column names, for a file without a header."""
    header_line: int | None = Field(None, ge=1)
    missing: tuple[str, ...] = ()
    """Markers of a missing value, beside the usual ones."""
    date_format: str | None = None
    sheet: str | None = None

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator in ("tab", "\\t"):
            return "\t"
        if separator == "space":
            return " "
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError('should be one character, such as ";", or the word tab or space')
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "text".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError("should be an encoding such as utf-8, cp1252 or utf-16") from None
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    @field_validator("date_format")
    @classmethod
    def _readable_pattern(cls, date_format: str | None) -> str | None:
        sample = datetime.datetime(2013, 11, 25, tzinfo=datetime.UTC)
        with suppress(ValueError, re.error):
            if not date_format or sample.strptime(sample.strftime(date_format), date_format).year == 2013:
                return date_format
        raise ValueError('should be a pattern with a year, such as "%d/%m/%Y"')


class DataSource(FileFormat):
    path: ConfigPath | None = None
    url: DatabaseUrl | None = None
    """SQLAlchemy's, in place of a `path`."""
    table: str | None = None
    query: str | None = None
    """Beside a `table`, it selects the part to train on, and live look-ups search the whole."""
    password_env: str | None = None
    password_file: ConfigPath | None = None
    id: str | Annotated[tuple[str, ...], Field(min_length=1, max_length=8)]
    target: str | None = None
    favourable: Label | None = None
    """Which of the target's two classes is the good outcome."""
    matched_ids: ConfigPath | None = None
    """A list of the shared IDs from another PSI engine. When both parties give one, ours is skipped."""
    id_case: Literal["keep", "lower"] | None = None
    """Unset, letter case is kept, with a warning where it looks accidental."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("needs the `path` of a file or the `url` of a database, and not both")
        if bool(self.url) != bool(self.table or self.query):
            raise ValueError("a `url` goes with a `table` or a `query`")
        return self

    @property
    def name(self) -> str:
        """What messages call this table."""
        return str(self.path or ("`data.query`" if self.query else f"the database's table `{self.table}`"))

    @property
    def whole(self) -> Self:
        """The source with all its rows, without a `query` that selects those to train on."""
        return self.model_copy(update={"query": None}) if self.table else self

    @property
    def password(self) -> str | None:
        return read_secret("data.password", self.password_env, self.password_file)

    @property
    def id_columns(self) -> tuple[str, ...]:
        return (self.id,) if isinstance(self.id, str) else self.id

    @property
    def id_name(self) -> str:
        return KEY_SEPARATOR.join(self.id_columns)

    def canonical_id(self, typed: object) -> str:
        """The one spelling of an ID, wherever it was typed. Applying this twice changes nothing more."""
        return self._canonical(typed) if len(self.id_columns) == 1 else self.key_of(self.parts_of(str(typed)))

    def key_of(self, parts: Iterable[str]) -> str:
        return KEY_SEPARATOR.join(
            self._canonical(part).replace("%", "%25").replace(KEY_SEPARATOR, "%2F") for part in parts
        )

    def parts_of(self, person: str) -> list[str]:
        return [person] if len(self.id_columns) == 1 else [*map(unquote, person.split(KEY_SEPARATOR))]

    def _canonical(self, typed: object) -> str:
        person = normalise(str(typed))
        if whole := _WHOLE_ID.fullmatch(person):
            return whole[1]
        return normalise(person.lower()) if self.id_case == "lower" else person


class ExistingModel(Record):
    """A model that computes one column from this party's others. A path alone stands for its `file`."""

    file: ConfigPath
    inputs: tuple[Name, ...] = ()
    """The columns that it takes, in its order. They are needed only where the file does not name them."""

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: object) -> object:
        return {"file": given} if isinstance(given, str | Path) else given


class ColumnRule(Record):
    type: Kind | Literal["ignore"] | None = None
    change: Literal["any", "never", "increase", "decrease"] = "any"
    min: Bound | None = None
    max: Bound | None = None
    allowed: tuple[Label, ...] | None = None
    weight: float = Field(1.0, ge=0, le=1000)
    effect: Literal["raises", "lowers"] | None = None
    """What a higher value may do to the predicted number, or to the chance of the favourable class."""
    order: tuple[Label, ...] | None = Field(None, min_length=2)
    """A category's labels, from low to high."""
    step: float | None = Field(None, ge=0)
    """New values are its multiples. Zero says that the column has no grid to be found."""
    max_change: Change | None = None
    codes: tuple[Label, ...] | None = None
    """Values that are states, not quantities. An empty list says that there are none to be found."""
    computed_by: ExistingModel | None = None
    allow_blanks: bool = False
    allow_new_labels: bool = False
    """Whether a person is answered with a blank, or a label, of a kind that no training row has."""
    label: str | None = Field(None, min_length=1, max_length=MAX_NAME_LENGTH)
    """What a reader is shown in place of the column's name."""
    unit: str | None = Field(None, min_length=1, max_length=MAX_NAME_LENGTH)
    values: dict[Label, Name] = Field(default_factory=dict)
    """What a reader is shown in place of a label, a flag, a code or a class of the outcome."""

    @property
    def is_declared(self) -> bool:
        """Whether its owner has said that the column may change. A notice advises on no other."""
        return "change" in self.model_fields_set and self.change != "never"

    @field_validator("order")
    @classmethod
    def _each_label_once(cls, order: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if order and len(set(map(fold, order))) < len(order):
            raise ValueError("lists a label twice")
        return order

    @model_validator(mode="after")
    def _computed_column_can_follow(self) -> Self:
        if self.computed_by and self.change == "never":
            raise ValueError("a column with `computed_by` follows its inputs, so give those `change: never`")
        return self

    @model_validator(mode="after")
    def _range_is_not_empty(self) -> Self:
        match self.min, self.max:
            case (float() as low, float() as high) if low > high:
                raise ValueError("min is above max")
            case (str() as first, str() as last) if first > last:  # ISO dates sort as text
                raise ValueError("min is above max")
        return self


def words_for(values: Mapping[str, str], cell: Cell) -> str | None:
    """The entry of a column's `values` for this cell. A number matches however it is written."""
    for key, words in values.items():
        with suppress(ValueError):
            if fold(key) == fold(cell) if isinstance(cell, str) else float(key) == cell:
                return words
    return None


class Discover(Record):
    """What a party looks for in its own rows. `discover: false` turns all of it off."""

    relations: bool = True
    one_hot: bool = True
    steps: bool = True
    codes: bool = True
    categories: bool = True
    skip: tuple[RelationText, ...] = ()
    """Relations to drop: none is detected among exactly the columns that one of these names."""

    @model_validator(mode="before")
    @classmethod
    def _one_switch_for_all(cls, given: object) -> object:
        if not isinstance(given, bool | str):
            return given
        try:
            is_on = TypeAdapter(bool).validate_python(given)
        except ValueError:
            raise ValueError("should be true, false, or keys such as {steps: false}") from None
        return {name: is_on for name in cls.model_fields if name != "skip"}


def rule_for(rules: Mapping[str, ColumnRule], name: str) -> ColumnRule:
    """The rule for the column `name`, in whatever letter case the config spells it, or else the default."""
    return next((rule for key, rule in rules.items() if fold(key) == fold(name)), ColumnRule())
