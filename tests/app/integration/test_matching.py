"""Configs that find the shared people in different ways are refused before Bob charges anything."""

import pandas as pd
import pytest

from scfe_core.errors import PeerRefusedError
from tests.support.records import ledger_in
from tests.support.rehearsals import copied, edit_config, in_threads

LINK = {"link": {"fields": {"email": "mail"}, "keys": [["email"]]}}
OTHER_KEYS = {"link": {"fields": {"email": "mail"}, "keys": [["phone"]]}}
LISTED = {"data": {"matched_ids": "ids.txt"}}


@pytest.mark.parametrize(
    ("hers", "his", "cause"),
    [
        (LINK, {}, "only Alice's config has `link`"),
        ({}, LINK, "only Bob's config has `link`"),
        (LINK, OTHER_KEYS, "`link.keys` differ"),
        (LISTED, {}, "only Alice gives a list"),
        ({}, LISTED, "only Bob gives a list"),
    ],
)
def test_no_alignment_is_charged(tiny_rehearsal, tmp_path, hers, his, cause):
    rehearsal = copied(tiny_rehearsal, tmp_path / "copy")
    (rehearsal.folder / "ids.txt").write_text("0001\n0002\n")
    for role, sections in (("alice", hers), ("bob", his)):
        edit_config(rehearsal, role, **sections)
        if "link" in sections:
            table = pd.read_csv(file := rehearsal.folder / f"{role}.csv", dtype=str)
            table.assign(mail=table["id"] + "@example.org").to_csv(file, index=False)
    ledger = ledger_in(rehearsal.folder / "bob-state")
    before = len(list(ledger.entries()))
    with in_threads(rehearsal) as alice:
        for job in (alice.link, alice.prepare, alice.refresh):
            with pytest.raises(PeerRefusedError, match=cause):
                job()
    assert [own.outcome for own in ledger.entries()][before:] == ["refused"] * 3
    assert len(list(rehearsal.folder.glob("*-state/models/*"))) == 2
