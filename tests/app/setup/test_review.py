import hashlib
import re
import socket
from pathlib import Path
from typing import get_args

import numpy as np
import yaml

from scfe_core.config.sections.study_and_policy import Policy, Preparation, Reveal
from scfe_core.state.folder import StateFolder
from scfe_core.state.ledger import Entry
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.table import Field, Table
from scfe_core.wire.keys_and_certificates import read_card
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.stored_rows import Rows
from scfe_joint.model.storage.training_step_types import Aligned, Done
from tests.support.records import ledger_in


def review(parties):
    return " ".join(parties.run("bob", "review", parties.config("bob")).split())


def test_review_is_offline_writes_nothing_and_names_its_config(parties, monkeypatch):
    before = set(parties.folder.rglob("*"))
    monkeypatch.delattr(socket, "socket")
    text = review(parties)
    assert hashlib.sha256(parties.config("bob").read_bytes()).hexdigest() in text
    assert read_card(parties.card("alice")).fingerprint in text
    assert set(parties.folder.rglob("*")) == before


def test_every_policy_setting_is_reviewed(parties):
    (parties.folder / "bob" / "out.txt").write_text("0001\n")
    sound = parties.config("bob").read_text()
    changed = {name: True for name in Policy.model_fields if name.startswith("allow_")}
    changed |= {"opt_out": "out.txt", "accept_shift": True, "require_consent": False, "release": "prediction"}
    edits = [{"policy": {name: changed.get(name, 7)}} for name in Policy.model_fields]
    opened = {"require_consent": False, "release": "prediction", "allow_open_explanations": True}
    edits += [{"reveal": level, "policy": opened} for level in get_args(Reveal)]
    statements = set()
    for edit in edits:
        parties.config("bob").write_text(sound)
        parties.edit("bob", **edit)
        statements.add(review(parties).partition("Columns used")[2])
    assert len(statements) == len(edits)


def test_review_follows_the_config_and_shows_no_cell(parties):
    text = review(parties)
    assert "beyond that - Nothing." in text and "guessed IDs" in text and "exactly who" not in text

    (parties.folder / "bob" / "out.txt").write_text("0042\n")
    ledger_in(parties.folder / "bob" / "bob-state").append([Entry(peer="alice", action="explain", id="0042")])
    parties.edit(
        "bob",
        policy={"allow_plain": True, "opt_out": "out.txt"},
        data={"matched_ids": "matched.txt"},
        columns={"visits": {"type": "ignore"}, "region": {"allowed": ["north"]}},
    )
    text = review(parties)
    for expected in (
        "`allow_plain: true`",
        "exactly who on that list has opted out",
        "Not used: `visits`",
        "999 are left",
        "Deleting the ledger resets",
        "does not remove a person from models already trained",
    ):
        assert expected in text
    assert "Nothing." not in text and "north" not in text
    assert not re.search(r"\b0042\b", text)


def test_an_older_model_is_listed_with_its_own_columns(parties):
    table = Table(("a", "b"), (Field(name="dropped since", kind="integer"),), np.array([[1.0], [2.0]]))
    schema, rows = Schema.fit(table), np.arange(2)
    setup = Setup(
        preparation=Preparation(model="deep", protection="plain"),
        alice=schema.shapes,
        bob=schema.shapes,
        outcome=schema.shapes[0],
        aligned=2,
        training_rows=1,
        held_out_rows=1,
    )
    model = Model.create(StateFolder(parties.folder / "bob" / "bob-state", "bob"), "0123456789ab", "0" * 64)
    model.save_alignment(Aligned(setup=setup, own=schema), Rows(table, rows, rows, np.empty(0)), "0" * 32)
    assert "0123456789ab" not in review(parties)

    model.save("score", Done())
    text = review(parties)
    assert "0123456789ab (plain" in text and "uses `dropped since`" in text and "cannot undo" in text


def test_check_and_review_list_each_old_default_as_a_grant(parties):
    assert "delete that line" not in parties.run("bob", "check", parties.config("bob"))
    released = yaml.safe_load((Path(__file__).parents[2] / "release/configs-1/init/bob.yaml").read_text())
    old = {"release": "prediction", "allow_open_explanations": True, "max_queries_per_person": None}
    parties.edit("bob", policy=released["policy"] | old | {"allow_pool": True})
    checked = " ".join(parties.run("bob", "check", parties.config("bob")).split())
    for line in (
        "release: prediction",
        "allow_open_explanations: true",
        "allow_pool: true",
        "max_queries_per_person: null",
    ):
        assert f"`{line}`" in checked and f"`{line}`" in review(parties)
