import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from scfe_core.errors import StateError
from scfe_core.state.atomic_files import load_artifact, save_artifact
from scfe_core.state.folder import STATE_VERSION, StateFolder
from scfe_core.state.records_database import Records
from scfe_core.type_aliases import Record
from tests.support.disk import full_disk


class Note(Record):
    text: str


NOTE = Note(text="first")
ARRAYS = {
    "shares": np.array([[1, 2**64 - 1], [3, 4]], np.uint64).T,
    "flags": np.array([True, False]),
    "none": np.empty((0, 3)),
    "scalar": np.array(2.5),
}


def damaged_copies(content):
    for at in range(len(content)):
        yield content[:at]
        yield content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def test_an_artifact_comes_back_as_it_was_and_is_owner_only(tmp_path):
    save_artifact(path := tmp_path / "models" / "half", NOTE, ARRAYS)
    note, arrays = load_artifact(path, Note)
    assert (note, set(arrays)) == (NOTE, set(ARRAYS))
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_an_artifact_cut_or_changed_at_any_byte_is_refused(tmp_path):
    save_artifact(path := tmp_path / "half", NOTE, ARRAYS)
    for content in damaged_copies(path.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(StateError, match="is damaged"):
            load_artifact(path, Note)


def test_a_full_disk_leaves_the_last_good_artifact_and_no_draft(tmp_path):
    save_artifact(path := tmp_path / "half", NOTE)
    with pytest.raises(StateError, match=r"cannot write.*free space"), full_disk(100):
        save_artifact(path, Note(text="second"), ARRAYS)
    assert load_artifact(path, Note)[0] == NOTE
    assert list(tmp_path.iterdir()) == [path]


def test_the_content_and_then_every_new_name_are_synced(tmp_path, monkeypatch):
    path, synced = tmp_path / "models" / "first" / "half", []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, path.exists())))
    save_artifact(path, NOTE)
    folders = [(folder.stat().st_ino, True) for folder in path.parents[:3]]
    assert synced == [(path.stat().st_ino, False), *folders]


def test_private_draws_follow_the_folder_the_purpose_and_the_context(tmp_path):
    def draw(folder, *purpose):
        return int(StateFolder(tmp_path / folder, "bob").rng(*purpose).integers(2**62))

    assert draw("a", "donors", 1) == draw("a", "donors", 1)
    others = [
        ("a", "donors", 1),
        ("b", "donors", 1),
        ("a", "noise", 1),
        ("a", "donors", "1"),
        ("a", "donors1"),
    ]
    assert len({draw(*other) for other in others}) == len(others)


def test_simultaneous_first_starts_agree_on_one_secret(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert (
            len(
                set(pool.map(lambda _: StateFolder(tmp_path / "state", "bob").key("x"), range(8), timeout=60))
            )
            == 1
        )


def test_a_damaged_secret_is_refused_and_never_replaced(tmp_path):
    Records(StateFolder(tmp_path, "bob"))
    file = tmp_path / "state.json"
    for content in damaged_copies(file.read_bytes()):
        file.write_bytes(content)
        with pytest.raises(
            StateError, match=r"is damaged|newer release|older release"
        ):  # the version may change
            Records(StateFolder(tmp_path, "bob"))
        assert file.read_bytes() == content


def test_the_state_of_another_role_or_a_newer_release_is_refused(tmp_path):
    StateFolder(tmp_path, "bob")
    with pytest.raises(StateError, match="is bob's state, not alice's"):
        StateFolder(tmp_path, "alice")
    (tmp_path / "state.json").write_text(f'{{"version": {STATE_VERSION + 1}}}')
    with pytest.raises(StateError, match="newer release"):
        StateFolder(tmp_path, "bob")
