"""A sealed file of any kind: Bob seals his part under a code, and Alice wraps hers around it.

    Bob     salt ← random;  his key, her key ← HKDF-SHA256(code, salt, role)
            to Alice:  salt, her key, box(his key, his record + his shares, the subject)
    Alice   to the reader:  front, salt, box(her key, her record + her shares + his box, the front)

A box is AES-256-GCM under a random nonce, with its last argument as associated data. Her key says nothing
about his or the code. It keeps her record from whoever comes by the file alone, and lets nobody else alter
it. The file's checksum is no defence: it tells a damaged file from a wrong code.

The shares are named arrays of 64-bit words. Her record lists their names and shapes, so a new kind of
content needs no new format.
"""

import base64
import hashlib
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import Field, NonNegativeInt

from scfe_core.errors import InputError
from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Ints, Record
from scfe_joint.notice.format.access_code import Code

FORMAT, VERSION = "scfe-notice", 2
MAX_FILE_BYTES = 16 << 20
_SALT_BYTES, _KEY_BYTES, _NONCE_BYTES, _TAG_BYTES = 32, 32, 12, 16
_HEAD_BYTES = 100
"""The format's name stands this near the start, so a file that is cut short is still known for a notice."""

ShareLayout = Mapping[str, tuple[NonNegativeInt, ...]]
"""The name and shape of each array of shares, in the order of their bytes."""


class Subject(Record):
    """Whom and what a file is about. Both parties know the model and the request, and each has its own ID."""

    model: str
    request: str
    id: str


class Cover(Record):
    """What Alice's record holds in every kind of file. Each kind extends it."""

    subject: Subject
    layout: ShareLayout = Field(default_factory=dict)
    """`write_file` fills it in."""
    shape: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] | None = None
    """Format 1 has one matrix, and gives the numbers of options, outputs and columns in place of a layout."""


class Front(Record):
    """All that can be read without the code."""

    kind: str = "notice"
    language: str
    wording: dict[str, str] = Field(default_factory=dict)
    """Only in format 1. It cannot be trusted until the file is open."""


class Unsealed(NamedTuple):
    front: Front
    hers: bytes
    his: bytes | None
    """Each party's record as JSON. A file that Alice made alone has none of Bob's."""
    sums: dict[str, Ints]


class _File(Record):
    format: str
    version: Literal[1, 2]
    front: str
    salt: str
    box: str
    sha256: str


def layout_of(shares: Mapping[str, Ints]) -> ShareLayout:
    return {name: words.shape for name, words in shares.items()}


def part_size(room: int, layout: ShareLayout) -> int:
    """The length of what `seal_part` returns."""
    return _SALT_BYTES + _KEY_BYTES + _NONCE_BYTES + room + 1 + _byte_count(layout) + _TAG_BYTES


def seal_part(code: Code, subject: Subject, record: Record, room: int, shares: Mapping[str, Ints]) -> bytes:
    """What Bob sends to Alice, who cannot tell it from random bytes.

    His `record` is padded to `room` bytes, so choose a room that Alice can work out without any value of
    his. `shares` must have the same names, order and shapes as hers.
    """
    if len(text := as_json(record)) > room:
        raise ValueError("the record is larger than its room")
    salt, plain = random_bytes(_SALT_BYTES, "salt"), text.ljust(room) + b"\n" + as_bytes(shares)
    return salt + _key(code, salt, "alice") + _box(_key(code, salt, "bob"), plain, _bound(subject))


def empty_part(code: Code) -> bytes:
    """In place of Bob's part, for a file that Alice makes alone under a code of her own."""
    salt = random_bytes(_SALT_BYTES, "salt")
    return salt + _key(code, salt, "alice")


def write_file(
    sealed: bytes,
    record: Cover,
    shares: Mapping[str, Ints],
    *,
    kind: str,
    language: str = "en",
    room: int = 1,
) -> bytes:
    """The file, from Bob's `sealed` part and Alice's `record` and `shares`.

    `kind` and `language` can be read without the code. Whoever carries the file also sees its size, so her
    record is padded to a multiple of `room` bytes.
    """
    salt, key = sealed[:_SALT_BYTES], sealed[_SALT_BYTES : _SALT_BYTES + _KEY_BYTES]
    text = as_json(record.model_copy(update={"layout": layout_of(shares)}))
    plain = text + b" " * (-len(text) % room) + b"\n" + as_bytes(shares) + sealed[_SALT_BYTES + _KEY_BYTES :]
    front = json.dumps({"kind": kind, "language": language}).encode()
    pieces = {"front": front, "salt": salt, "box": _box(key, plain, front)}
    lines = [f' "{name}": "{base64.b64encode(piece).decode()}",\n' for name, piece in pieces.items()]
    head = f'{{\n "format": "{FORMAT}",\n "version": {VERSION},\n'  # json.dumps would scan every character
    return "".join([head, *lines, f' "sha256": "{_checksum(*pieces.values())}"\n}}\n']).encode()


def read_file(file: bytes, code: Code, name: str) -> Unsealed:
    """Opens a file of any kind and version, and adds up the shares. `name` stands for the file in errors."""
    if FORMAT.encode() not in file[:_HEAD_BYTES]:
        raise InputError(f"{name} is not a notice", "choose the .notice file that came with the decision")
    try:
        version, front, salt, box = _pieces(file, name)
        try:
            hers, _, rest = _unbox(_key(code, salt, "alice", version), box, front).partition(b"\n")
        except InvalidTag:
            raise InputError(
                f"this code does not open {name}: the file or the code may be someone else's",
                "if the code was replaced, use the one from when the file was written, or ask for a new file",
            ) from None
        cover = Cover.model_validate(
            {k: v for k, v in dict(json.loads(hers)).items() if k in Cover.model_fields}
        )
        layout = {"matrix": (cover.shape[0] + 5, 2 + sum(cover.shape[1:]))} if cover.shape else cover.layout
        sums, his = as_arrays(rest[: _byte_count(layout)], layout), None
        if his_box := rest[_byte_count(layout) :]:
            plain = _unbox(_key(code, salt, "bob", version), his_box, _bound(cover.subject, version))
            his, _, his_shares = plain.partition(b"\n")
            sums = {own: sums[own] + words for own, words in as_arrays(his_shares, layout).items()}
        return Unsealed(Front.model_validate_json(front), hers, his, sums)
    except (ValueError, TypeError, InvalidTag, RecursionError):
        raise damaged(name) from None


def kind_of(start: bytes) -> str | None:
    """What a file says that it is, from its first bytes. `read_file` finds out whether that is true."""
    with suppress(ValueError):
        if front := re.search(rb'"front": ?"([^"]*)"', start[:1000]):
            return Front.model_validate_json(base64.b64decode(front[1])).kind
    return None


def damaged(name: str) -> InputError:
    return InputError(f"{name} is damaged", "ask the sender for a new one")


def as_json(record: Record) -> bytes:
    """On one line, so a line feed can end it. Defaults are left out, so a new field changes no old file."""
    return record.model_dump_json(exclude_defaults=True).encode()


def _pieces(file: bytes, name: str) -> tuple[int, bytes, bytes, bytes]:
    match content := json.loads(file):
        case {"version": int(version)} if version > VERSION:
            raise InputError(f"{name} has a newer format than this release reads", "upgrade scfe")
    read = _File.model_validate(content)
    front, salt, box = (base64.b64decode(text, validate=True) for text in (read.front, read.salt, read.box))
    if _checksum(front, salt, box) != read.sha256:
        raise ValueError("the checksum differs")
    return read.version, front, salt, box


def _checksum(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(pieces)).hexdigest()


def _byte_count(layout: ShareLayout) -> int:
    return 8 * sum(map(math.prod, layout.values()))


def as_bytes(shares: Mapping[str, Ints]) -> bytes:
    return b"".join(words.astype("<i8").tobytes() for words in shares.values())


def as_arrays(shares: bytes, layout: ShareLayout) -> dict[str, Ints]:
    if len(shares) != _byte_count(layout):
        raise ValueError("the shares have another layout")
    pieces = np.split(np.frombuffer(shares, "<i8"), np.cumsum([*map(math.prod, layout.values())]))
    return {name: words.reshape(shape) for (name, shape), words in zip(layout.items(), pieces, strict=False)}


def _bound(subject: Subject, version: int = VERSION) -> bytes:
    """The model and the request name one answer. Format 1 adds the ID, which linked tables do not share."""
    return "\n".join([subject.model, subject.request, *[subject.id] * (version == 1)]).encode()


def _key(code: Code, salt: bytes, role: str, version: int = VERSION) -> bytes:
    return HKDF(SHA256(), _KEY_BYTES, salt, f"{FORMAT} {version} {role}".encode()).derive(code.encode())


def _box(key: bytes, plain: bytes, associated: bytes) -> bytes:
    nonce = random_bytes(_NONCE_BYTES, "nonce")
    return nonce + AESGCM(key).encrypt(nonce, plain, associated)


def _unbox(key: bytes, box: bytes, associated: bytes) -> bytes:
    return AESGCM(key).decrypt(box[:_NONCE_BYTES], box[_NONCE_BYTES:], associated)
