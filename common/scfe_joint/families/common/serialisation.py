"""A trained part is a dataclass of arrays and of other such parts. It is stored as its arrays, by path."""

from dataclasses import fields, is_dataclass
from typing import Any

from scfe_core.state.atomic_files import Arrays


def arrays_of(part: Any, path: str) -> Arrays:
    if not is_dataclass(part):
        return {path: part}
    inner = (arrays_of(getattr(part, field.name), f"{path}.{field.name}") for field in fields(part))
    return {name: array for arrays in inner for name, array in arrays.items()}


def from_arrays(kind: Any, arrays: Arrays, path: str) -> Any:
    if path in arrays:
        return arrays[path]
    return kind(**{own.name: from_arrays(own.type, arrays, f"{path}.{own.name}") for own in fields(kind)})
