"""What a notice says in a party's own words: Alice's `decision`, and each party's `letter`."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, create_model, field_validator, model_serializer, model_validator

from scfe_core.config.sections.data_and_columns import Name
from scfe_core.errors import InputError, ScfeError
from scfe_core.type_aliases import Record

LANGUAGES = ("en", "de", "nl", "fr", "es")
"""Those whose texts are in wording/. A model made the translations from the English."""
MAX_CONTACT_LENGTH = 500
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[A-Z][a-z]{3})?(-([A-Z]{2}|[0-9]{3}))?")


@cache
def built_in_texts(language: str) -> dict[Literal["fixed", "letter"], dict[str, str]]:
    """The viewer's texts in one of `LANGUAGES`. Alice may replace those of the `letter`. The `fixed` ones
    concern the code, so she must have no say in them."""
    return dict(json.loads((Path(__file__).parents[1] / "wording" / f"{language}.json").read_bytes()))


class Decision(Record):
    """The goal that a prediction must meet, and Alice's words for meeting it and for missing it."""

    goal: Name
    met: Name
    unmet: Name

    @model_validator(mode="after")
    def _words_differ(self) -> Self:
        if self.met == self.unmet:
            raise ValueError("`met` and `unmet` should differ")
        return self


_ENGLISH = built_in_texts("en")["fixed"] | built_in_texts("en")["letter"]
_TEXT_FIELDS: dict[str, Any] = dict.fromkeys(_ENGLISH, (str | None, None))


class Wording(create_model("Texts", __base__=Record, **_TEXT_FIELDS), str_max_length=2_000):  # type: ignore[misc, call-arg]
    """Replacements for the viewer's texts. Each may use the placeholders that its English text has."""

    @property
    def of_letter(self) -> dict[str, str]:
        """The replacements that were given for the letter's texts. Those for fixed texts are ignored."""
        return {key: text for key, text in self._given().items() if key in built_in_texts("en")["letter"]}

    @model_serializer
    def _given(self) -> dict[str, str]:
        return {key: text for key, text in self if text is not None}

    @field_validator("*")
    @classmethod
    def _known_placeholders(cls, text: str | None, info: ValidationInfo) -> str | None:
        known = _PLACEHOLDER.findall(_ENGLISH[str(info.field_name)])
        if unknown := [name for name in _PLACEHOLDER.findall(text or "") if name not in known]:
            offered = ", ".join(f"{{{name}}}" for name in known) or "none"
            raise ValueError(f"{{{unknown[0]}}} is no placeholder of this text, which has {offered}")
        return text


class Organisation(Record):
    """How the person knows a party, and where to have one of its facts corrected. It is Bob's `letter`."""

    name: Name | None = None
    contact: str | None = Field(None, max_length=MAX_CONTACT_LENGTH)

    def require_name_and_contact(self, party: str, error: type[ScfeError] = InputError) -> None:
        """Raises `error` unless both are set, since every letter must name its sender and a contact."""
        if lacking := [
            f"`letter.{key}`" for key in ("name", "contact") if not (getattr(self, key) or "").strip()
        ]:
            raise error(
                f"a notice must say who holds each fact, and {party}'s config lacks {' and '.join(lacking)}",
                "add a line such as `letter: {name: Example Ltd, contact: data@example.org}`",
            )


class Letter(Organisation):
    """Alice's `letter`."""

    legal: str | None = Field(None, max_length=20_000)
    language: str = "en"
    """Chooses the texts, how numbers, dates and lists are written, and how a screen reader speaks."""
    wording: Wording = Wording()

    @property
    def has_built_in_language(self) -> bool:
        return self.language.partition("-")[0] in LANGUAGES

    def say(self, key: str, **values: str) -> str:
        """One of the letter's texts. English stands in for those that another language lacks."""
        language = self.language.partition("-")[0] if self.has_built_in_language else "en"
        texts = built_in_texts(language)["letter"] | self.wording.of_letter
        return _PLACEHOLDER.sub(lambda found: values[found[1]], texts[key])

    @field_validator("language")
    @classmethod
    def _language_tag(cls, language: str) -> str:
        if not _LANGUAGE.fullmatch(language):
            raise ValueError("should be a language tag such as en, de-CH or zh-Hant")
        return language
