"""The one writer of configs: nested settings, with comments, as YAML that reads back exactly."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import yaml
from pydantic import BaseModel

Settings = Mapping[str, Any]
_COMMENT_COLUMN = 34
_WORD = re.compile(r"[a-zA-Z][\w./-]*", re.ASCII)


@dataclass(frozen=True)
class Commented:
    """A setting's value with its comments, which may hold users' text."""

    value: Any
    beside: str = ""
    above: tuple[str, ...] = ()
    """Lines that begin a paragraph."""
    is_example: bool = False
    """The setting is shown in a comment, and is not in force."""


def example(value: Any, explanation: str) -> Commented:
    return Commented(value, above=(explanation,), is_example=True)


def commented_fields(record: BaseModel, comments: Mapping[str, str]) -> dict[str, Commented]:
    """The record's values, for those of its fields that are named in `comments`."""
    values = record.model_dump(mode="json")
    return {name: Commented(values[name], comment) for name, comment in comments.items()}


def merged(base: Settings, changes: Settings) -> dict[str, Any]:
    """Applies `changes` to `base`, key by key in each section. A changed value keeps its comments."""
    result = dict(base)
    for key, new in changes.items():
        old = _commented(base.get(key))
        if isinstance(new, Mapping) and isinstance(old.value, Mapping) and not old.is_example:
            new = merged(old.value, new)
        keeps_notes = isinstance(base.get(key), Commented) and not isinstance(new, Commented)
        result[key] = replace(old, value=new, is_example=False) if keeps_notes else new
    return result


def config_text(settings: Settings) -> str:
    return "\n".join(_lines(settings, "")).lstrip() + "\n"


def _lines(settings: Settings, indent: str) -> Iterator[str]:
    for key, given in settings.items():
        setting = _commented(given)
        value, line = setting.value, f"{indent}{'# ' * setting.is_example}{_inline(str(key))}:"
        is_block = isinstance(value, Mapping) and bool(value) and not setting.is_example
        is_block = is_block and (not indent or any(isinstance(inner, Commented) for inner in value.values()))
        is_listed = isinstance(value, list) and any(isinstance(item, Commented) for item in value)
        if setting.above or (is_block and not indent):
            yield ""
        yield from (f"{indent}# {_one_line(note)}" for note in setting.above)
        line += "" if is_block or is_listed else f" {_inline(value)}"
        yield f"{line:<{_COMMENT_COLUMN}}  # {_one_line(setting.beside)}" if setting.beside else line
        if is_block:
            yield from _lines(value, indent + "  ")
        if is_listed:
            yield from (f"{indent}  - {_inline(_commented(item).value)}" for item in value)


def _inline(value: Any) -> str:
    """Also takes what Python users pass: NumPy's scalars and arrays, sets, dates and paths."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_inline(str(key))}: {_inline(own)}" for key, own in value.items()) + "}"
    if isinstance(value, Collection) and not isinstance(value, str):
        return f"[{', '.join(map(_inline, value))}]"
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (bool, int, float):
        return yaml.safe_dump(value).split("\n")[0]
    text = str(value)
    is_plain = _WORD.fullmatch(text) and yaml.safe_load(text) == text  # `no` and `null` are not
    return text if is_plain else _one_line(json.dumps(text, ensure_ascii=False))


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _commented(given: Any) -> Commented:
    return given if isinstance(given, Commented) else Commented(given)
