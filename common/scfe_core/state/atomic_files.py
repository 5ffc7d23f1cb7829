"""Checksummed files that are replaced whole or not at all."""

import errno
import fcntl
import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from scfe_core.errors import StateError
from scfe_core.type_aliases import Record

R = TypeVar("R", bound=Record)
Arrays = dict[str, NDArray[Any]]
_RECORD, _CHECKSUM = "__record__", "__sha256__"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StateError(
            f"cannot write {path}: {error.strerror}", "check the disk's free space and permissions"
        ) from None


def write_atomically(path: Path, content: bytes, *, keep_existing: bool = False) -> None:
    """Writes an owner-only file that outlasts a power cut.

    With `keep_existing`, the first of several racing writers wins.
    """
    with writing(path):
        new_folders = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
        try:
            for own in (*reversed(new_folders), Path(draft)):
                hand_to_folders_owner(own)
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                _sync(descriptor)
            (os.link if keep_existing else os.replace)(draft, path)
        except FileExistsError:
            pass
        finally:
            Path(draft).unlink(missing_ok=True)
        for named in (path, *new_folders):  # a name is on disk only once the folder that holds it is
            sync(named.parent)


def hand_to_folders_owner(path: Path) -> None:
    """Gives a file made under `sudo` to its folder's owner, so that the node's user is not locked out."""
    if os.geteuid() == 0 and (folder := path.parent.stat()).st_uid != 0:
        with suppress(PermissionError):  # a container may lack the capability
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


def sync(path: Path) -> None:
    """Returns once this file's content, or this folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # which says that this file system cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where that ends in the drive's cache
        with suppress(OSError):  # network shares offer no more
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def save_artifact(
    path: Path,
    record: Record,
    arrays: Mapping[str, NDArray[Any]] | None = None,
    *,
    keep_existing: bool = False,
) -> None:
    """One safetensors file: the arrays, the record as JSON, and a checksum of both."""
    tensors = {name: np.asarray(array, order="C") for name, array in (arrays or {}).items()}
    tensors[_RECORD] = np.frombuffer(record.model_dump_json().encode(), np.uint8)
    tensors[_CHECKSUM] = np.frombuffer(_checksum(tensors), np.uint8)
    write_atomically(path, safetensors.numpy.save(tensors), keep_existing=keep_existing)


def load_artifact(path: Path, kind: type[R]) -> tuple[R, Arrays]:
    try:
        tensors = safetensors.numpy.load(path.read_bytes())
        if tensors.pop(_CHECKSUM).tobytes() != _checksum(tensors):
            raise ValueError("the checksum differs")
        return kind.model_validate_json(tensors.pop(_RECORD).tobytes()), tensors
    except OSError as error:
        raise StateError(f"cannot read {path}: {error.strerror}") from None
    except (safetensors.SafetensorError, KeyError, ValueError):
        raise StateError(
            f"{path} is damaged", "restore it from a backup, or run `prepare --fresh` for a new model"
        ) from None


def _checksum(tensors: Arrays) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.digest()
