"""A party's state folder: its format version, its secret, and the private draws made from that secret."""

import hashlib
import hmac
import json
import os
from pathlib import Path

import numpy as np
from pydantic import Field

from scfe_core.errors import StateError
from scfe_core.randomness import random_bytes
from scfe_core.state.atomic_files import write_atomically
from scfe_core.type_aliases import Record, Role

STATE_VERSION = 3
"""`state.migration` upgrades a folder of an earlier version."""
_SIGNS_OF_USE = {"state.json", "models", "records.sqlite", "records.revision", "ledger.sqlite"}


class _Identity(Record):
    version: int = Field(ge=1)
    role: Role
    secret: str = Field(pattern="^[0-9a-f]{64}$")
    checksum: str


class StateFolder:
    def __init__(self, path: Path, role: Role) -> None:
        self.path, self.role = path, role
        file = path / "state.json"
        if not file.exists():
            # Under a new secret no erasure would hold. A racing process may have just made the folder.
            if is_in_use(path) and not file.exists():
                raise StateError(f"{path} was in use, but its state.json is gone", "restore it from a backup")
            secret = random_bytes(32, f"{role}'s secret", path).hex()
            fresh = _Identity(version=STATE_VERSION, role=role, secret=secret, checksum=_checksum(secret))
            write_atomically(file, fresh.model_dump_json().encode(), keep_existing=True)
        identity = _read(file)
        if identity.role != role:
            raise StateError(f"{path} is {identity.role}'s state, not {role}'s", "give each its own `state`")
        self.version = identity.version
        self._secret = bytes.fromhex(identity.secret)

    def key(self, purpose: str, *context: str | int) -> bytes:
        """A 256-bit key that is the same for the same purpose and context, and unknown to any peer."""
        return hmac.digest(self._secret, json.dumps([purpose, *context]).encode(), "sha256")

    def rng(self, purpose: str, *context: str | int) -> np.random.Generator:
        return np.random.default_rng(int.from_bytes(self.key(purpose, *context)))

    def raise_version(self) -> None:
        """Marks the folder as upgraded. An earlier release, which would miss erasures, then refuses it."""
        file = self.path / "state.json"
        if (identity := _read(file)).version < STATE_VERSION:
            raised = identity.model_copy(update={"version": STATE_VERSION})
            write_atomically(file, raised.model_dump_json().encode())


def is_in_use(path: Path) -> bool:
    """Whether a node has stored anything in this state folder."""
    try:
        names = os.listdir(path) if path.is_dir() else []  # noqa: PTH208
    except OSError as error:
        raise StateError(f"cannot read {path}: {error.strerror}") from None
    return not _SIGNS_OF_USE.isdisjoint(names)


def _checksum(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()[:16]


def _read(file: Path) -> _Identity:
    try:
        content = json.loads(file.read_bytes())
        if content["version"] > STATE_VERSION:
            raise StateError(f"{file.parent} was written by a newer release", "upgrade scfe")
        identity = _Identity.model_validate(content)
        if identity.checksum != _checksum(identity.secret):
            raise ValueError("the checksum differs")
    except OSError as error:
        raise StateError(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise StateError(f"{file} is damaged", "restore it from a backup") from None
    return identity
