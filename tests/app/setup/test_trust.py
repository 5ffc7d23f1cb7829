import pytest

from scfe_core.errors import InputError
from scfe_core.wire.keys_and_certificates import create_identity, read_card


def trusted_bob(parties):
    return parties.folder / "alice" / "trusted" / "bob.card"


def test_trusting_again_changes_nothing_and_shows_the_fingerprint(parties, run):
    before = parties.config("alice").read_bytes()
    output = run("alice", "trust", parties.config("alice"), parties.card("bob"))
    assert read_card(parties.card("bob")).fingerprint in output
    assert trusted_bob(parties).read_bytes() == parties.card("bob").read_bytes()
    assert parties.config("alice").read_bytes() == before


def test_a_third_data_owner_is_refused_and_a_renewed_card_needs_replace(parties, run, tmp_path):
    new = create_identity("bob", tmp_path / "new.key", tmp_path / "new.card", "bob.example.org:1")
    with pytest.raises(InputError, match="only two data owners") as error:
        run("alice", "trust", parties.config("alice"), tmp_path / "new.card")
    assert "--replace" not in str(error.value)
    assert read_card(trusted_bob(parties)) == read_card(parties.card("bob"))

    run("alice", "trust", parties.config("alice"), tmp_path / "new.card", "--replace")
    assert read_card(trusted_bob(parties)) == new


def test_a_given_fingerprint_must_match_in_full(parties, run):
    trusted_bob(parties).unlink()
    fingerprint = read_card(parties.card("bob")).fingerprint
    command = ("alice", "trust", parties.config("alice"), parties.card("bob"), "--fingerprint")
    for wrong in (read_card(parties.card("helper")).fingerprint, fingerprint[:8], ""):
        with pytest.raises(InputError, match="not trusted"):
            run(*command, wrong)
    assert not trusted_bob(parties).exists()

    run(*command, fingerprint.upper().replace(" ", ":"))
    assert trusted_bob(parties).exists()


def test_only_a_peers_valid_card_is_trusted(parties, run, tmp_path):
    create_identity("bob", tmp_path / "old.key", tmp_path / "old.card", days=-0.5)
    for file, message in [
        (parties.card("alice"), "only two data owners.*trusts the cards of bob and helper"),
        (tmp_path / "bob" / "bob.key", "not an scfe card"),
        (tmp_path / "old.card", "expired"),
    ]:
        with pytest.raises(InputError, match=message):
            run("alice", "trust", parties.config("alice"), file, "--replace")
    assert read_card(trusted_bob(parties)) == read_card(parties.card("bob"))
