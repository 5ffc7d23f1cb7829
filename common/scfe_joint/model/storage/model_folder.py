"""A model on disk: `models/ID/` in the state folder, with one file for each finished step of `prepare`.

A model is complete once its last step's file exists. A complete model's answers never change.
"""

import copy
import shutil
from collections.abc import Container, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import StringConstraints

from scfe_core.config.sections.link import Keys
from scfe_core.errors import StateError
from scfe_core.state.atomic_files import Arrays, load_artifact, save_artifact, writing
from scfe_core.state.folder import StateFolder
from scfe_core.state.ledger import timestamp
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.table import Table
from scfe_core.type_aliases import Floats, Ints, Record
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.stored_rows import Linkage, PeopleFile, Places, Rows
from scfe_joint.model.storage.table_change_detection import Stamp
from scfe_joint.model.storage.training_step_types import (
    STEPS,
    Aligned,
    Done,
    Generated,
    Manifest,
    Step,
    Trained,
)

ID_PATTERN = "[0-9a-f]{12}"
ModelId = Annotated[str, StringConstraints(pattern=f"^{ID_PATTERN}$")]


class Model:
    """Reads each file when it is first needed."""

    def __init__(self, state: StateFolder, model_id: str) -> None:
        self.id = model_id
        self.folder = state.path / "models" / model_id

    @classmethod
    def create(cls, state: StateFolder, model_id: str, inputs: str) -> Self:
        model = cls(state, model_id)
        save_artifact(model._file("manifest"), Manifest(created=timestamp(), inputs=inputs))
        return model

    def _file(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    @property
    def exists(self) -> bool:
        return self._file("manifest").exists()

    @property
    def finished_steps(self) -> int:
        return next((count for count, step in enumerate(STEPS) if not self._file(step).exists()), len(STEPS))

    @property
    def is_complete(self) -> bool:
        return self._file(STEPS[-1]).exists()

    @property
    def revision(self) -> int:
        """Changes when the people are refreshed."""
        return self._file("people").stat().st_mtime_ns if self._file("people").exists() else 0

    def keep_steps(self, count: int) -> None:
        """Drops the later steps before they are redone: shares from two different runs do not add up."""
        with writing(self.folder):
            for step in reversed(STEPS[count:]):
                self._file(step).unlink(missing_ok=True)

    def save(self, step: Step, record: Record, arrays: Mapping[str, NDArray[Any]] | None = None) -> None:
        save_artifact(self._file(step), record, arrays)

    def save_alignment(
        self, aligned: Aligned, rows: Rows, alignment: str, linkage: Linkage | None = None
    ) -> None:
        arrays: Arrays = {"training": rows.training, "held_out": rows.held_out, "outcomes": rows.outcomes}
        PeopleFile(rows.table, alignment, arrays, linkage).save(self._file("rows"))
        self.save_people(rows.table, alignment, linkage, Places.at_training(rows.table))
        self.save("align", aligned)

    def save_people(self, people: Table, alignment: str, linkage: Linkage | None, places: Places) -> None:
        PeopleFile(people, alignment, places._asdict(), linkage).save(self._file("people"))

    def save_stamp(self, stamp: Stamp) -> None:
        """After the people, so that a crash between the two makes them seem older, and not newer."""
        save_artifact(self._file("stamp"), stamp)

    def with_people(self, people: Table) -> Self:
        """In memory only. Their labels must be coded as the stored people's are."""
        view = copy.copy(self)
        view._people = self._people._replace(table=people)
        return view

    def forget(self, people: Container[str]) -> bool:
        """Returns whether it held any of them."""
        has_held = False
        for file in filter(Path.exists, map(self._file, ("people", "rows"))):
            stored = PeopleFile.load(file)
            if (is_gone := stored.among(people)).any():
                if file == self._file("people"):
                    gone = {stored.table.ids[row] for row in np.flatnonzero(is_gone)}
                    count = len(gone.intersection(self.rows.table.ids[row] for row in self.rows.held_out))
                    stored = stored._replace(erased_held_out=stored.erased_held_out + count)
                stored.without(is_gone, self.schema.columns if self.finished_steps else ()).save(file)
                has_held = True
        return has_held

    def remove(self) -> None:
        """The last step goes first, so that a part that is left never passes for a model."""
        self.keep_steps(0)
        with writing(self.folder):
            shutil.rmtree(self.folder)

    def undo_refreshes(self, table: Table) -> None:
        """For when both tables again hold the values of training, which `table` may spell anew."""
        stored = PeopleFile.load(self._file("rows"))
        notations = {own.name: own.notation for own in table.fields}
        fields = tuple(
            own.model_copy(update={"notation": notations[own.name]}) for own in stored.table.fields
        )
        people = replace(stored.table, fields=fields)
        self.save_people(people, stored.alignment, stored.linkage, Places.at_training(people))

    def load_for_queries(self) -> None:
        """So that a damaged file is found before a query is charged."""
        _ = self.manifest, self.aligned, self.people, self.parts, self.synthetic, self.pool_outputs

    def verify(self) -> None:
        """Raises if any of its files is damaged."""
        self.load_for_queries()
        _ = self.rows, self.generated, self.stamp

    @cached_property
    def manifest(self) -> Manifest:
        return load_artifact(self._file("manifest"), Manifest)[0]

    @cached_property
    def aligned(self) -> Aligned:
        return load_artifact(self._file("align"), Aligned)[0]

    @property
    def setup(self) -> Setup:
        return self.aligned.setup

    @property
    def schema(self) -> Schema:
        return self.aligned.own

    @property
    def outcome(self) -> Outcome:
        if self.aligned.outcome is None:
            raise StateError(f"{self.folder} holds Bob's half of a model, which has no outcome")
        return self.aligned.outcome

    @cached_property
    def synthetic_schema(self) -> Schema:
        outcome = self.aligned.outcome
        if outcome is None:
            return self.schema
        return Schema(columns=(*self.schema.columns, outcome.column), relations=self.schema.relations)

    @cached_property
    def rows(self) -> Rows:
        stored = PeopleFile.load(self._file("rows"))
        return Rows(stored.table, **stored.arrays)

    @cached_property
    def _people(self) -> PeopleFile:
        """One read gives them and their alignment, so a `refresh` meanwhile cannot part them."""
        return PeopleFile.load(self._file("people"))

    @property
    def people(self) -> Table:
        """Who can be asked about, as of the last `prepare` or `refresh`."""
        return self._people.table

    @property
    def alignment(self) -> str:
        """Names the run that stored `people`, alike at both parties."""
        return self._people.alignment

    @property
    def places(self) -> Places:
        """Those of that run. There are none if it was made before state version 3."""
        return Places(**self._people.arrays)

    @property
    def link_keys(self) -> Keys | None:
        """Those by which `people` were linked, or None if by a shared ID."""
        return self._people.linkage.keys if self._people.linkage else None

    @property
    def erased_held_out(self) -> int:
        """How many held-out people this party has erased since the last alignment."""
        return self._people.erased_held_out

    def shared_name(self, person: str) -> str | None:
        """What both parties call a person: their shared ID, or else their place in the alignment."""
        if not (linkage := self._people.linkage):
            return person
        return str(linkage.places[person]) if person in linkage.places else None

    def own_id(self, shared_name: str) -> str | None:
        return self._id_at.get(shared_name) if self._people.linkage else shared_name

    @cached_property
    def _id_at(self) -> dict[str | None, str]:
        return {self.shared_name(person): person for person in self.people.ids}

    @property
    def stamp(self) -> Stamp:
        """Of the table that `people` came from."""
        return load_artifact(self._file("stamp"), Stamp)[0]

    @cached_property
    def trained(self) -> Trained:
        return load_artifact(self._file("train"), Trained)[0]

    @cached_property
    def parts(self) -> Arrays:
        """What training left with this party: its share of the `weights`, and whatever it learnt alone."""
        return load_artifact(self._file("train"), Trained)[1]

    @cached_property
    def generated(self) -> Generated:
        return load_artifact(self._file("generate"), Generated)[0]

    @property
    def warnings(self) -> tuple[str, ...]:
        """What Alice found amiss with the model."""
        return self.trained.warnings

    @cached_property
    def synthetic(self) -> Floats:
        """This party's synthetic columns. Alice's end with her synthetic outcome."""
        if self.aligned.outcome:
            return load_artifact(self._file("synthesise"), Done)[1]["values"]
        return load_artifact(self._file("generate"), Generated)[1]["values"]

    @property
    def pool(self) -> Floats:
        return self.synthetic[:, : len(self.schema.columns)]

    @cached_property
    def pool_outputs(self) -> Ints:
        """This party's shares of the model's outputs on the synthetic rows."""
        return load_artifact(self._file("score"), Done)[1]["outputs"]
