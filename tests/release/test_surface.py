"""Every command, flag, config key and Python name of a release is still there, and is used as it was.

Each file `surface-N.json` lists them. To add the next one, run `python -m tests.release.test_surface N`;
never remake one that was released. `configs-1` holds configs as the first release wrote them.
"""

import dataclasses
import inspect
import json
import sys
import typing
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import pytest
import typer
import yaml
from pydantic import BaseModel

import scfe
import scfe.sites
from scfe.auditing.result_types import Audit
from scfe.cli.main import app as scfe_app
from scfe.evaluation.result_types import Evaluation
from scfe_alice.cli.main import app as alice_app
from scfe_bob.cli.main import app as bob_app
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig, HelperConfig
from scfe_helper.cli import app as helper_app
from scfe_sites.config import CoordinatorConfig, SiteConfig
from scfe_sites.data.schema import PublicSchema

HERE = Path(__file__).parent
APPS = {"scfe": scfe_app, "scfe-alice": alice_app, "scfe-bob": bob_app, "scfe-helper": helper_app}
CONFIGS = {
    "alice": AliceConfig,
    "bob": BobConfig,
    "helper": HelperConfig,
    "coordinator": CoordinatorConfig,
    "site": SiteConfig,
    "schema": PublicSchema,
}
OUTPUTS = {"scfe evaluate --json": Evaluation, "scfe audit --json": Audit}
"""These commands take minutes, so their fields are read from their schemas."""
REMOVED = {"scfe merge", "scfe-bob export"}
REMOVED_PARTS = ("scfe-bob init lacks --notices-only", "scfe audit --json lacks inversion")
"""Removed on purpose. The changelog gives the upgrade step."""


def entry(offers, needs=()):
    """A later release may offer more, and may need less."""
    return {"offers": sorted(set(offers)), "needs": sorted(needs)}


def choices(hint):
    if get_origin(hint) is Literal:
        return get_args(hint)
    return [choice for inner in get_args(hint) for choice in choices(inner)]


def commands(name, command):
    offers, needs, hints = [], [], get_type_hints(command.callback) if command.callback else {}
    arguments = [own for own in command.params if own.param_type_name == "argument"]
    for own in command.params:
        for word in [f"argument {arguments.index(own) + 1}"] if own in arguments else own.opts:
            offers += [f"{word} (switch)" if getattr(own, "is_flag", False) else word]
            offers += [f"{word} (repeated)"] * own.multiple
            offers += [f"{word} = {choice}" for choice in choices(hints.get(own.name))]
        needs += [word] * own.required
    yield name, entry(offers, needs)
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def keys(schema, definitions, path=""):
    """Each key's path, and its choices. `*` stands for a name that the user chooses."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    yield from (f"{path} = {choice}" for choice in schema.get("enum", ()))
    if "const" in schema:
        yield f"{path} = {schema['const']}"
    for inner in schema.get("anyOf", ()):
        yield from keys(inner, definitions, path)
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from keys(inner, definitions, f"{path}.{name}")
    for inner in (schema.get("additionalProperties"), schema.get("items")):
        if isinstance(inner, dict):
            yield from keys(inner, definitions, f"{path}.*")


def config(kind):
    schema = kind.model_json_schema()
    return entry((key[1:] for key in keys(schema, schema.get("$defs"))), schema["required"])


def output(kind):
    schema = kind.model_json_schema(mode="serialization")
    return entry(key[1:] for key in keys(schema, schema.get("$defs")) if " = " not in key)


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    offers = [own.name for own in listed]
    for own in listed:  # `**options: Unpack[...]` offers the keys of that type
        if typing.get_origin(own.annotation) is typing.Unpack:
            offers += typing.get_args(own.annotation)[0].__annotations__
    offers += [
        f"{own.name} at {at}" for at, own in enumerate(listed) if own.kind == own.POSITIONAL_OR_KEYWORD
    ]
    return entry(
        offers, [own.name for own in listed if own.default is own.empty and own.kind != own.VAR_KEYWORD]
    )


def python_names(package):
    for name in package.__all__:
        value, path = getattr(package, name), f"{package.__name__}.{name}"
        if not inspect.isclass(value):
            yield path, parameters(value)
            continue
        is_result = issubclass(value, BaseModel)
        members = {own for own in dir(value) if not own.startswith(("_", "model_"))}
        members -= {*dir(BaseModel if is_result else object), *dir(Exception)}
        fields = value.model_fields if is_result else ()
        if dataclasses.is_dataclass(value):
            fields = [field.name for field in dataclasses.fields(value)]
        bases = [f"is a {base.__name__}" for base in value.__mro__[1:] if base.__name__ in package.__all__]
        yield path, entry([*members, *fields, *bases])
        if not fields:
            yield f"{path}()", parameters(value)
        for member in sorted(members):
            if callable(getattr(value, member)):
                yield f"{path}.{member}", parameters(getattr(value, member))


def surface():
    found = {f"{name}.yaml": config(kind) for name, kind in CONFIGS.items()}
    found |= {name: output(kind) for name, kind in OUTPUTS.items()}
    for name, app in APPS.items():
        found.update(commands(name, typer.main.get_command(app)))
    return found | dict(python_names(scfe)) | dict(python_names(scfe.sites))


@pytest.mark.parametrize("pinned", sorted(HERE.glob("surface-*.json")), ids=lambda path: path.stem)
def test_nothing_released_is_gone_and_nothing_new_is_required(pinned):
    found, broken = surface(), []
    for name, released in json.loads(pinned.read_text()).items():
        if name in REMOVED:
            continue
        now = found.get(name, entry([]))
        broken += [f"{name} is gone"] * (name not in found)
        broken += [f"{name} lacks {word}" for word in released["offers"] if word not in now["offers"]]
        broken += [f"{name} now needs {word}" for word in now["needs"] if word not in released["needs"]]
    assert [own for own in broken if not own.startswith(REMOVED_PARTS)] == []


def has_values(loaded, written):
    if isinstance(written, dict):
        return all(has_values(loaded[key], value) for key, value in written.items())
    if isinstance(written, list):
        return len(loaded) == len(written) and all(map(has_values, loaded, written))
    if isinstance(loaded, Path):
        return loaded.name == Path(written).name
    return written is None or loaded == written or str(loaded) == written  # a date, or YAML's `1e-05`


@pytest.mark.parametrize(
    "file", sorted(HERE.glob("configs-*/*/*.yaml")), ids=lambda path: str(path.relative_to(HERE))
)
def test_a_released_config_loads_with_its_values(file):
    assert has_values(load_config(file, CONFIGS[file.stem]).model_dump(), yaml.safe_load(file.read_text()))


if __name__ == "__main__":
    lines = [f" {json.dumps(name)}: {json.dumps(own)}" for name, own in surface().items()]
    with (HERE / f"surface-{sys.argv[1]}.json").open("x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
