"""The `link` section: which columns identify a person, where the parties share no ID."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from scfe_core.type_aliases import Record

_WholeField = Literal["given_name", "surname", "birth_date", "postcode", "street", "email", "phone"]
LinkField = Literal[_WholeField, "full_name"]
KeyPart = Literal[_WholeField, "given_start", "initial", "names", "birth_year", "birthday", "mobile"]
Key = Annotated[tuple[KeyPart, ...], Field(min_length=1, max_length=8)]
Keys = Annotated[tuple[Key, ...], Field(min_length=1, max_length=12)]
_Columns = Annotated[
    tuple[str, ...], BeforeValidator(lambda own: [own] if isinstance(own, str) else own), Field(min_length=1)
]


class LinkSettings(Record):
    country: Annotated[str, StringConstraints(pattern="^[A-Za-z]{2}$", to_upper=True)] | None = None
    """Of the telephone numbers that do not begin with a country code."""
    fields: dict[LinkField, _Columns] = Field(min_length=1)
    """The column that holds each field. The cells of several columns are joined."""
    keys: Keys | None = None
    """Tried in turn. Unset, they follow from the fields that both parties have."""

    @model_validator(mode="after")
    def _one_source_of_names(self) -> Self:
        if "full_name" in self.fields and self.fields.keys() & {"given_name", "surname"}:
            raise ValueError("give `full_name`, or `given_name` and `surname`, and not both")
        return self

    @property
    def columns(self) -> list[str]:
        return [name for names in self.fields.values() for name in names]
