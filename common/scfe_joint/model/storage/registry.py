"""Which models a state folder holds, and which of them is current."""

import logging
import re
from typing import Literal

import sqlalchemy as sql

from scfe_core.errors import StateError
from scfe_core.randomness import random_bytes
from scfe_core.state.folder import StateFolder
from scfe_core.state.records_database import Records
from scfe_core.state.sql_tables import node
from scfe_joint.model.storage.model_folder import ID_PATTERN, Model

log = logging.getLogger(__name__)


def new_model_id(state: StateFolder) -> str:
    """Random, since an ID made from the data would let the peer test guesses at it."""
    return random_bytes(6, "model ID", state.path).hex()


def stored_models(state: StateFolder) -> list[Model]:
    """Oldest first, unfinished ones too. One damaged model must not block the others."""
    dated = []
    for file in state.path.glob("models/*/manifest.safetensors"):
        model = Model(state, file.parent.name)
        try:
            dated.append((model.manifest.created, model))
        except StateError as error:
            log.warning("%s, so that model is passed over", error.message)
    return [model for _, model in sorted(dated, key=lambda pair: pair[0])]


def make_current(records: Records, model: Model) -> None:
    with records.writing() as database:
        is_another = node.c.current.is_distinct_from(model.id)
        database.execute(sql.update(node).where(is_another).values(previous=node.c.current, current=model.id))


def current_model_id(records: Records, pointer: Literal["current", "previous"] = "current") -> str | None:
    """The current model, or the one that was current before it."""
    with records.reading() as database:
        model_id: str | None = database.scalar(sql.select(node.c[pointer]))
    if model_id is not None and not re.fullmatch(ID_PATTERN, model_id):
        raise StateError(f"the name of the {pointer} model is damaged", "`scfe-alice promote` chooses one")
    return model_id


def named_model(state: StateFolder, model_id: str) -> Model:
    """Finished or not."""
    if not (re.fullmatch(ID_PATTERN, model_id) and Model(state, model_id).folder.exists()):
        raise StateError(f"{state.path} holds no model {model_id}")
    return Model(state, model_id)


def open_model(records: Records, model_id: str | None = None) -> Model:
    """A complete model, by default the current one."""
    state, model_id = records.state, current_model_id(records) if model_id is None else model_id
    if model_id is None and any(model.is_complete for model in stored_models(state)):
        raise StateError(
            "there is no current model", "`scfe-alice models` lists them, and `promote` chooses one"
        )
    if model_id is None:
        raise StateError(f"{state.path} holds no model yet", "run `scfe-alice prepare` first")
    if not re.fullmatch(ID_PATTERN, model_id) or not Model(state, model_id).is_complete:
        raise StateError(f"{state.path} holds no complete model {model_id}", "`scfe-alice models` lists them")
    return Model(state, model_id)
