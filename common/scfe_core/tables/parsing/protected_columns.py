"""Recognises columns about protected characteristics, from their names and their labels."""

import re
from collections.abc import Iterable

from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.text_normalisation import fold, words_of

_PROTECTED = re.compile(
    r"\b(sex|sexual\w*|gender|(fe)?male|race|racial|ethnic\w*|hispanic|caste|skin colou?r|religio\w+|disab\w+"
    r"|nationality|citizenship|(native|origin|birth) country|(country|place) of (origin|birth)|birth ?place"
    r"|national origin|marital\w*|married|civil status|pregnan\w+"
    r"|geschlecht|geslacht|sex[eo]|rasse|raza|konfession|nationalit\w*|nacionalidad|familienstand"
    r"|burgerlijke staat|e?tat civil|estado civil)\b"
)
_PROTECTED_LABELS = (
    {"male", "female"},
    {"man", "woman"},
    {"husband", "wife"},
    {"married", "divorced", "widowed", "single"},
    {"christian", "catholic", "protestant", "muslim", "jewish", "hindu"},
    {"caucasian", "african american", "hispanic", "asian"},
)
_AGE = re.compile(r"\b(age[ds]?|agegroup|older|senior citizen|born|birth|birth(day|date|year)|[dy]ob)\b")
_AGE_IN_OTHER_LANGUAGES = {"alter", "leeftijd", "edad", "âge"}


def is_protected(name: str, labels: Iterable[str] = ()) -> bool:
    """Whether a column holds sex, race, religion, nationality, disability, pregnancy or marital status.

    `labels` are a category's. Two of one kind, such as male and female, give it away under any name.
    """
    held = set(map(words_of, labels))
    return bool(_PROTECTED.search(words_of(name))) or any(len(held & own) > 1 for own in _PROTECTED_LABELS)


def is_age(name: str) -> bool:
    """Whether a column holds an age or a time of birth. A model may use it, but nobody can change it."""
    return bool(_AGE.search(words_of(name))) or fold(name) in _AGE_IN_OTHER_LANGUAGES


def is_advised(name: str, rule: ColumnRule) -> bool:
    """Whether a notice may advise on a column. That an age can only increase is a fact, and not a course of
    action, so that setting declares it for `explain` alone."""
    return rule.is_declared and not (rule.change == "increase" and is_age(name))
