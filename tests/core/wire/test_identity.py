import pytest

from scfe_core.errors import InputError, StateError
from scfe_core.wire.keys_and_certificates import create_identity, read_card
from scfe_core.wire.tls import Endpoint
from tests.support.disk import full_disk


@pytest.fixture
def files(tmp_path):
    return tmp_path / "bob.key", tmp_path / "bob.card"


def test_a_key_is_owner_only_and_never_overwritten(files):
    card = create_identity("bob", *files, "bob.example.org:7001")
    key = files[0].read_bytes()
    assert files[0].stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="never overwritten"):
        create_identity("bob", *files)
    assert (files[0].read_bytes(), read_card(files[1])) == (key, card)
    assert (card.role, card.address) == ("bob", "bob.example.org:7001")


@pytest.mark.parametrize("room", [0, 200])
def test_a_full_disk_leaves_no_half_made_identity_in_the_way(files, room):
    with pytest.raises(StateError, match="cannot write"), full_disk(room):
        create_identity("bob", *files)
    assert create_identity("bob", *files).role == "bob"


def test_a_card_of_another_role_or_another_file_is_refused(files):
    create_identity("bob", *files)
    with pytest.raises(InputError, match="bob's card, but helper's is needed"):
        read_card(files[1], "helper")
    with pytest.raises(InputError, match="not an scfe card"):
        read_card(files[0])


def test_a_node_does_not_start_with_an_expired_card_or_another_cards_key(files, tmp_path):
    card = create_identity("bob", *files)
    old_files = tmp_path / "old.key", tmp_path / "old.card"
    create_identity("bob", *old_files, days=-0.5)
    with pytest.raises(InputError, match="has expired"):
        Endpoint("bob", *old_files, [card])
    with pytest.raises(InputError, match="is not the key of the card"):
        Endpoint("bob", old_files[0], files[1], [card])
