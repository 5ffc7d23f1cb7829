"""What `check` says about a party's part of the letter."""

import pytest

from scfe_core.config.sections.decision_and_letter import built_in_texts


def warnings(parties, role):
    status, found = parties.check(role, "--offline")
    assert status == 0
    return [line for line in found["warning"] if line.startswith("letter: ")]


@pytest.mark.parametrize("role", ["alice", "bob"])
def test_a_missing_contact_is_named(parties, role):
    parties.edit(role, letter={"contact": " "})
    (line,) = warnings(parties, role)
    assert line.endswith("config lacks `letter.contact`")


def test_the_texts_that_another_language_lacks_are_named(parties):
    parties.edit("alice", letter={"language": "nl-BE"})
    assert warnings(parties, "alice") == []
    wording = {key: "x" for key in built_in_texts("en")["letter"] if key not in ("title", "nearest")}
    parties.edit("alice", letter={"language": "pl", "wording": wording | {"code_hint": "x"}})
    ignored, missing = warnings(parties, "alice")
    assert ignored.endswith("no effect: code_hint") and missing.endswith("lacks: title, nearest")


def test_words_for_a_value_that_no_row_holds_are_named(parties):
    parties.edit("alice", columns={"rooms": {"values": {"3.0": "three", "-9": "unknown", "few": "some"}}})
    (line,) = warnings(parties, "alice")
    assert line.endswith("`rooms` has `values` that no row holds: -9, few")
