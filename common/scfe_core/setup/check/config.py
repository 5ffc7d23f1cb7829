"""Checks a config, and keeps what is sound in a faulty one, so that one typing error hides nothing else."""

from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from scfe_core.config.loading import describe_faults, list_faults, read_yaml
from scfe_core.errors import InputError
from scfe_core.setup.check.findings import Findings
from scfe_core.type_aliases import Record

Config = TypeVar("Config", bound=Record)
_MOST_FAULTS = 500  # each costs another validation


def check_config(findings: Findings, path: Path, kind: type[Config]) -> Config:
    """Loads a config and notes its faults. A faulty key gets its default, or else stays unset."""
    content, context = read_yaml(path), {"folder": path.resolve().parent}
    try:
        config = kind.model_validate(content, context=context)
    except ValidationError as error:
        if error.error_count() > _MOST_FAULTS:
            faults = describe_faults(error, kind)
            raise InputError(f"{path} has too many faults to check the rest:\n{faults}") from None
        for fault in list_faults(error, kind):
            findings.problem("config", InputError(fault))
    else:
        findings.add("ok", "config", str(path))
        return config
    sections = {
        name: _sound_part(TypeAdapter(field.rebuild_annotation()), content[name], context)
        for name, field in kind.model_fields.items()
        if name in content
    }
    sound = {name: value for name, value in sections.items() if value is not None}
    return cast(Config, kind.model_construct(**sound))


def is_set(findings: Findings, subject: str, config: Record, *sections: str) -> bool:
    """Whether the sections that a check needs are there. If not, it notes that the check is skipped."""
    lacking = [name for name in sections if not hasattr(config, name)]
    if lacking:
        findings.add("skipped", subject, f"correct `{lacking[0]}` in the config first")
    return not lacking


def _sound_part(adapter: TypeAdapter[Any], value: Any, context: dict[str, Path]) -> Any:
    while True:
        try:
            return adapter.validate_python(value, context=context)
        except ValidationError as error:
            if not _drop(value, error.errors()[0]["loc"]):
                return None


def _drop(value: Any, place: tuple[int | str, ...]) -> bool:
    """Removes the innermost key on the way to a fault."""
    if not (place and isinstance(value, dict) and place[0] in value):
        return False
    if not _drop(value[place[0]], place[1:]):
        del value[place[0]]
    return True
