"""Match keys: the parts of names, birth dates and contact details that must agree exactly.

Couples share contact details, twins a birth date, and a parent and child may share a name. So each default
key holds something of the given name and something of the birth date, or one of the two beside a contact
detail that is an adult's own. Looser keys, such as surname, birth date and address, link relatives.
"""

import hashlib
from collections.abc import Callable, Collection

from scfe_core.config.sections.link import Key, KeyPart, Keys, LinkField
from scfe_joint.data.linkage.identifiers import Identifiers
from scfe_joint.data.linkage.normalisation import is_landline

_DEFAULT_KEYS: Keys = (
    ("names", "birth_date"),
    ("email", "given_name"),
    ("email", "birth_date"),
    ("mobile", "given_name"),
    ("mobile", "birth_date"),
    ("given_name", "birth_date", "postcode"),
    ("given_start", "birth_date", "street"),
    ("given_start", "surname", "birth_date", "postcode"),
    ("names", "birth_year", "postcode"),
    ("names", "birthday", "postcode"),
)
_MOST_DEFAULT_KEYS = 7
"""Each costs a pass over everyone who is still unmatched, and the later ones find few."""

_PARTS: dict[KeyPart, tuple[tuple[LinkField, ...], Callable[..., str]]] = {
    "given_name": (("given_name",), lambda name: name if len(name) > 1 else ""),
    "given_start": (("given_name",), lambda name: name[:2]),
    "initial": (("given_name",), lambda name: name[:1]),
    "names": (("given_name", "surname"), lambda *two: " ".join(sorted(two)) if two[0][1:] and two[1] else ""),
    "birth_year": (("birth_date",), lambda date: date[:2]),
    "birthday": (("birth_date",), lambda date: date[2:]),
    "mobile": (("phone",), lambda number: number if number and not is_landline(number) else ""),
    **{own: ((own,), str) for own in ("surname", "birth_date", "postcode", "street", "email", "phone")},
}
"""The fields that each part is made from, and how."""


def name_of(key: Key) -> str:
    return "+".join(key)


def fields_of(key: Key) -> set[LinkField]:
    return {field for part in key for field in _PARTS[part][0]}


def default_keys(fields: Collection[LinkField]) -> Keys:
    """For the fields that both parties have."""
    return tuple(key for key in _DEFAULT_KEYS if fields_of(key).issubset(fields))[:_MOST_DEFAULT_KEYS]


def key_values(own: Identifiers, key: Key) -> list[str]:
    """Each row's, which is "" if it lacks a part."""
    if not fields_of(key) <= own.values.keys():
        return [""] * len(own.ids)
    parts = (map(make, *map(own.values.__getitem__, fields)) for fields, make in map(_PARTS.__getitem__, key))
    return ["\n".join(row) if all(row) else "" for row in zip(*parts, strict=True)]


def hashed(key: Key, value: str) -> bytes:
    """It gives keys one length. It hides nothing, since names can be guessed."""
    return hashlib.sha256(f"{name_of(key)}\n{value}".encode()).digest()[:16]
