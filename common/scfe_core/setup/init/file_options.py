"""The options that say how to read a table, as the settings of a config."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from scfe_core.cli.options import listed
from scfe_core.config.loading import describe_faults
from scfe_core.config.sections.data_and_columns import ColumnRule, FileFormat
from scfe_core.errors import InputError
from scfe_core.type_aliases import Kind

Format = TypeVar("Format", bound=FileFormat)
_TYPES = (*get_args(Kind), "ignore")
_CHANGES = ("increase", "decrease", "any")


def settings_from(options: Mapping[str, Any], kind: type[Format]) -> Format:
    """Validates those of a command's `options` that are fields of `kind`. Errors name the options."""
    given = {name: options.get(name) for name in kind.model_fields}
    given["missing"] = given["missing"] or None
    if given["names"] is not None:
        given["names"] = listed(given["names"])
    try:
        return kind.model_validate(
            {name: value for name, value in given.items() if value is not None},
            context={"folder": Path.cwd()},
        )
    except ValidationError as error:
        faults = re.sub(r"(?m)(?<=^  - )\w+", lambda key: _option(key[0]), describe_faults(error, kind))
        raise InputError(f"the options are not valid:\n{faults}") from None


def declared_rules(options: Mapping[str, Any]) -> dict[str, ColumnRule]:
    """By column: what a command's `--type` and `--may` options say."""
    rules: dict[str, dict[str, str]] = {}
    for flag, texts, key, allowed in (
        ("--type", options["types"], "type", _TYPES),
        ("--may", options.get("may"), "change", _CHANGES),
    ):
        for text in texts or ():
            name, _, setting = text.rpartition("=")
            if not name or setting.strip() not in allowed:
                raise InputError(
                    f"`{flag} {text}` should be COL={key.upper()}", f"the {key}s are {', '.join(allowed)}"
                )
            rules.setdefault(name, {})[key] = setting.strip()
    return {name: ColumnRule.model_validate(rule) for name, rule in rules.items()}


@contextmanager
def hinting_at_options() -> Iterator[None]:
    """Rewrites errors' hints to name options in place of config keys, since there is no config yet."""
    try:
        yield
    except InputError as error:
        hint = re.sub(r"`data\.(\w+)`", lambda setting: f"`{_option(setting[1])}`", error.hint or "")
        hint = re.sub(r"`type: (\w+)`( under `columns`)?", r"`--type COL=\1`", hint)
        raise InputError(error.message, hint or None) from None


def _option(setting: str) -> str:
    return "--" + setting.replace("_", "-")
