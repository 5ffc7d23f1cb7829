"""Whether a party's state folder is whole, and can take more."""

import os
import shutil
from pathlib import Path

import sqlalchemy as sql

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.errors import StateError
from scfe_core.setup.check.config import is_set
from scfe_core.setup.check.findings import Findings
from scfe_core.state.ledger import Ledger
from scfe_core.state.records_database import Records
from scfe_core.state.sql_tables import ledger, node
from scfe_joint.governance.checks.readiness import trial_write
from scfe_joint.governance.erasure import unfinished_erasures
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import current_model_id, stored_models

_TRIAL_BYTES = 1 << 20
_RESTORE = "restore the state folder from a backup"


def check_state(findings: Findings, config: DataPartyConfig) -> bool:
    """Makes no state folder. Returns whether there is a model in use."""
    if not is_set(findings, "state", config, "state"):
        return False
    with findings.catching("disk"):
        _check_disk(findings, config.state)
    with findings.catching("state"):
        records = Records.if_in_use(config)
        entries = Ledger(records).count() if records else 0
        model = _model_in_use(findings, records, has_entries=entries > 0) if records else None
        if records:
            _check_same_age(findings, records)
        if model:
            model.verify()
        where = " in PostgreSQL" if records and records.server else ""
        held = f"; current model {model.id}" if model else ""
        findings.add("ok", "state", f"{config.state}; ledger entries{where}: {entries:,}{held}")
        return model is not None
    return False


def _check_disk(findings: Findings, state: Path) -> None:
    nearest = next(folder for folder in (state, *state.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise StateError(f"{nearest} is not a folder that this user can write to", "correct it, or `state`")
    for path in (*state.glob("records.*"), state / "models", *state.glob("models/*")):
        if path.exists() and not os.access(path, os.R_OK | os.W_OK):
            raise StateError(f"this user cannot write to {path}", "correct its owner or its permissions")
    trial_write(nearest, _TRIAL_BYTES)
    free = shutil.disk_usage(nearest).free
    sizes = [sum(file.stat().st_size for file in m.glob("*.safetensors")) for m in state.glob("models/*")]
    if free < max(sizes, default=0):
        findings.add("warning", "disk", f"{free >> 20:,} MiB are free, too little for another such model")
    else:
        findings.add("ok", "disk", f"{free >> 20:,} MiB are free")


def _check_same_age(findings: Findings, records: Records) -> None:
    """Records that are older than the folder cannot even be opened. This looks for the reverse."""
    with records.reading() as database:
        revision = database.execute(sql.select(node.c.revision)).scalar_one()
    if (lag := revision - records.noted_revision()) > 1:  # one write may be under way
        problem = f"{records.state.path} is {lag:,} writes older than its records, as after a restore"
        findings.add("warning", "state", problem, "repeat any `prepare`, `refresh` or `remove` made since")
    if unfinished_erasures(records):
        hint = "a running node finishes it, and so does `erase` with any erased ID"
        findings.add("warning", "state", "an erasure has not reached all the files yet", hint)


def _model_in_use(findings: Findings, records: Records, *, has_entries: bool) -> Model | None:
    """The ledger and the models each show when the other is lost."""
    state = records.state
    if not has_entries and any(state.path.glob("models/*/*.safetensors")):
        raise StateError(f"{state.path} holds models, but the ledger that recorded them is gone", _RESTORE)
    current = current_model_id(records)
    model = Model(state, current) if current else _last_used(records)
    if model and not model.is_complete:
        loss = f"the model {model.id} was the last in use, but {model.folder} is gone or incomplete"
        hint = f"{_RESTORE}, or run `scfe-alice prepare` for a new model"
        others = [other for other in stored_models(state) if other.is_complete]
        if state.role == "alice" or model.exists or not others:
            raise StateError(loss, hint)
        # Only Alice knows which model is current, so this may be an older one that both have deleted.
        findings.add("warning", "state", loss, f"unless Alice has deleted it too, {hint}")
        return others[-1]
    if model and state.role == "alice" and not current:
        raise StateError(
            "there is no current model: none was promoted yet",
            "`scfe-alice models` lists them, and `promote` chooses one",
        )
    return model


def _last_used(records: Records) -> Model | None:
    """Passes over a `prepare` that is running or was cut short, and over a model that was removed."""
    query = (
        sql.select(ledger.c.model, ledger.c.action)
        .where(ledger.c.model.is_not(None), ledger.c.outcome == "released", ledger.c.action != "export")
        .group_by(ledger.c.model, ledger.c.action)
        .order_by(sql.func.max(ledger.c.number).desc())
    )
    with records.reading() as database:
        uses = database.execute(query).all()
    removed = {use.model for use in uses if use.action == "remove"}
    answered = {use.model for use in uses if use.action != "prepare"}
    models = (Model(records.state, use.model) for use in uses if use.model not in removed)
    return next((m for m in models if m.id in answered or m.is_complete or not m.exists), None)
