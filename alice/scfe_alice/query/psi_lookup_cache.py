"""Alice's copy of Bob's directory, which she keeps on disk between commands."""

import threading
from contextlib import suppress

import numpy as np

from scfe_core.errors import StateError
from scfe_core.state.atomic_files import load_artifact, save_artifact
from scfe_core.state.folder import StateFolder
from scfe_core.type_aliases import Record
from scfe_core.wire.peer_link import Link
from scfe_joint.governance.erasure import DIRECTORY_COPY
from scfe_mpc.psi.lookup import Copy, as_tokens, no_copy


class DirectoryCopy:
    def __init__(self, state: StateFolder) -> None:
        self._file = state.path / DIRECTORY_COPY
        self._copy: Copy | None = None
        self._lock = threading.Lock()

    def updated(self, bob: Link) -> Copy:
        before = self._copy or self._stored()
        after = before.updated(bob)
        with self._lock:
            self._copy = after
            if after is not before:
                save_artifact(self._file, Record(), {"tokens": after.tokens.view(np.uint8)})
        return after

    def _stored(self) -> Copy:
        with suppress(StateError):  # Bob can send it again
            _, arrays = load_artifact(self._file, Record)
            return Copy(as_tokens(arrays["tokens"]))
        return no_copy()
