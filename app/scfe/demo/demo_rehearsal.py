"""From the demo's options to a rehearsal: one table, split as if two organisations held it."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scfe.demo.datasets import Dataset, diabetes, housing
from scfe.rehearsal import Rehearsal
from scfe.table_split import Split, split_columns
from scfe_core.cli.options import listed
from scfe_core.config.model_families import ModelKind
from scfe_core.config.sections.data_and_columns import ColumnRule, FileFormat
from scfe_core.errors import InputError
from scfe_core.setup.init.file_options import hinting_at_options
from scfe_core.tables.loading import check_ids, read_cells
from scfe_core.text_normalisation import fold, normalise, words_of

_ABSENT_EVERY = 50


@dataclass(frozen=True)
class Choices:
    """The options of `scfe demo`. What is left out, the demo chooses."""

    id: str | None = None
    goal: str | None = None
    person: str | None = None
    model: ModelKind | None = None
    no_helper: bool = False
    folder: Path | None = None
    declared: Mapping[str, ColumnRule] = field(default_factory=dict)
    """With `--type` and `--may`."""


def load_dataset(
    source: Path | str | None, file_format: FileFormat, target: str | None, bob: str | None, choices: Choices
) -> Dataset:
    """`source` is the user's file, or the name of a known table. `bob` is `COL,COL`."""
    if isinstance(source, Path):
        with hinting_at_options():
            dataset = Dataset(read_cells(source, file_format), target or "", [])
    else:
        dataset = housing() if source == "housing" else diabetes()
    if target:
        dataset = dataset.predicting(target)
    if bob:
        known, names = set(map(fold, dataset.frame.columns)), [name for name in listed(bob) if name.strip()]
        is_one_name = fold(bob) in known and not known.issuperset(map(fold, names))  # that holds commas
        dataset = dataset._replace(bob=[bob] if is_one_name else names)
    if isinstance(source, Path) or choices.declared:
        _check_names(dataset, choices, source if isinstance(source, Path) else "the demo's table")
    if isinstance(source, Path) and choices.id:
        check_ids(source, choices.id, file_format)
    return dataset


def _check_names(dataset: Dataset, choices: Choices, path: Path | str) -> None:
    """Lists no columns: in a file without a header, their names are the first person's cells."""
    name_of = {fold(name): name for name in dataset.frame.columns}
    for name in (dataset.target, *dataset.bob, *choices.declared, *filter(None, [choices.id])):
        if fold(name) in name_of:
            continue
        if name in dataset.bob and any(fold(name) in map(fold, known.split(",")) for known in name_of):
            hint = """put a name with a comma in double quotes, as in --bob '"usage, GB",calls'"""
        elif close := difflib.get_close_matches(fold(name), name_of, n=1, cutoff=0.75) or [
            known for known in name_of if fold(name) in words_of(known).split()
        ]:
            hint = f"did you mean `{name_of[close[0]]}`?"
        else:
            hint = "if the header was not found, set `--separator`, `--header-line` or `--names`"
        raise InputError(f"{path} has no column `{name}` among the {len(name_of):,} read", hint)


def demo_rehearsal(dataset: Dataset, folder: Path, choices: Choices) -> Rehearsal:
    """A folder that holds this very demo is used again, with whatever the user has changed in its configs."""
    split, declared = _split(dataset, choices), _by_name(choices.declared)
    tables = {folder / "alice.csv": split.alice, folder / "bob.csv": split.bob}
    if all(_holds(file, table, may_lack=dataset.rules) for file, table in tables.items()):
        alice, bob = Rehearsal(folder)._configs()
        has_rules = declared.items() <= _by_name(alice.columns | bob.columns).items()
        if has_rules and (alice.data.id, alice.data.target) == (split.id, split.target):
            if choices.model not in (None, alice.study.model):
                raise InputError(
                    f"{folder} holds a demo of the {alice.study.model} model",
                    "use another --dir, or set `study.model` in its alice.yaml",
                )
            if choices.no_helper and bob.has_helper:
                raise InputError(f"{folder} holds a demo with a helper", "use another --dir")
            return Rehearsal(folder)

    def rule(name: str) -> dict[str, Any]:
        own = dataset.rules.get(name, ColumnRule()).model_dump(exclude_unset=True)
        if name in (split.target, *split.bob.columns):  # the user has asked for it, so it is not ignored
            own.pop("type", None)
        return own | {key: value for (column, key), value in declared.items() if column == fold(name)}

    hers, his = (
        dict[str, Any](columns={name: rule(name) for name in table.columns if rule(name)})
        for table in tables.values()
    )
    if choices.model:
        hers["study"] = {"model": choices.model}
    if dataset.decision:
        hers["decision"] = dataset.decision.model_dump()
    his["policy"] = {"min_overlap": min(100, max(1, len(split.bob) // 2))}
    options: dict[str, Any] = {"alice_settings": hers, "bob_settings": his, "helper": not choices.no_helper}
    return Rehearsal.create(folder, split.alice, split.bob, id=split.id, target=split.target, **options)


def _split(dataset: Dataset, choices: Choices) -> Split:
    """Real tables differ in order, and each lacks some of the other's people. Both have the chosen person."""
    split = split_columns(dataset.frame, target=dataset.target, bob=dataset.bob, id=choices.id)
    is_asked = split.alice[split.id].map(str).map(normalise) == normalise(choices.person or "")
    places = np.arange(len(split.alice)) % _ABSENT_EVERY
    hers = split.alice[is_asked | (places != _ABSENT_EVERY - 1)]
    his = split.bob[is_asked | (places != _ABSENT_EVERY - 2)]
    return split._replace(alice=hers, bob=his.sample(frac=1, random_state=0))


def _holds(file: Path, table: pd.DataFrame, may_lack: Collection[str]) -> bool:
    """A known table may have gained a column since an earlier release wrote the file."""
    if not file.exists():
        return False
    stored = file.read_bytes()
    header = stored.partition(b"\n")[0].decode(errors="replace").strip().split(",")
    gained = [name for name in table.columns if name in may_lack and name not in header]
    return stored == table.drop(columns=gained).to_csv(index=False).encode()


def _by_name(rules: Mapping[str, ColumnRule]) -> dict[tuple[str, str], str]:
    """What `--type` and `--may` can set, by column and key."""
    return {
        (fold(name), key): own
        for name, rule in rules.items()
        for key, own in rule.model_dump(include={"type", "change"}, exclude_unset=True).items()
    }
