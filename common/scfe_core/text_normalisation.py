"""When two spellings of an ID, a name or a label count as the same."""

import re
import unicodedata

_INVISIBLE = re.compile("[\0\u200b\ufeff]")


def normalise(text: str) -> str:
    """The form in which IDs, names and labels are compared: NFKC, with single inner spaces only."""
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).split())


def fold(text: str) -> str:
    """The key under which a column name or a label is looked up, whatever its case or apostrophe."""
    return normalise(text).casefold().replace("\u2019", "'")


def words_of(name: str) -> str:
    """A column's name as lower-case words, such as `zip code` for ZipCode or zip_code."""
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
