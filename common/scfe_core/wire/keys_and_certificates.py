"""A party's key, and its card: the self-signed certificate that peers pin.

A card names its owner's role and, for a party that listens, the address at which to dial it.
"""

import datetime
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.x509.oid import NameOID

from scfe_core.config.value_types import split_address
from scfe_core.errors import InputError
from scfe_core.randomness import random_bytes
from scfe_core.state.atomic_files import sync, writing
from scfe_core.type_aliases import Role

VALID_DAYS = 730
_ADDRESS_SCHEME = "scfe://"
_MAX_CARD_BYTES = 16_384


@dataclass(frozen=True)
class Card:
    role: Role
    address: str | None
    expires: datetime.datetime
    fingerprint: str
    der: bytes
    pem: bytes

    @property
    def name(self) -> str:
        """How a ledger names this party."""
        return f"{self.role} {self.fingerprint.replace(' ', '')[:16]}"

    @property
    def days_left(self) -> float:
        return (self.expires - datetime.datetime.now(datetime.UTC)) / datetime.timedelta(days=1)


def create_identity(
    role: Role, key_path: Path, card_path: Path, address: str | None = None, days: float = VALID_DAYS
) -> Card:
    """Makes an owner-only key and its card. An existing key is never overwritten."""
    key = ed25519.Ed25519PrivateKey.generate()
    card = _certificate(key, role, address, days).public_bytes(serialization.Encoding.PEM)
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with writing(key_path), ExitStack() as undo:
        try:
            descriptor = os.open(key_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            raise InputError(
                f"{key_path} exists, and a key is never overwritten", "use another folder"
            ) from None
        undo.callback(key_path.unlink)  # a key without its card would block the next try
        with os.fdopen(descriptor, "wb") as file:
            file.write(private)
        with writing(card_path):
            card_path.write_bytes(card)
        for path in (key_path, card_path, key_path.parent):
            sync(path)
        undo.pop_all()
    return read_card(card_path)


def _certificate(
    key: ed25519.Ed25519PrivateKey, role: Role, address: str | None, days: float
) -> x509.Certificate:
    # OpenSSL looks trusted certificates up by subject, so no two may share one.
    name = x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, role),
            x509.NameAttribute(NameOID.COMMON_NAME, f"scfe {role} {random_bytes(8, 'card name').hex()}"),
        ]
    )
    now = datetime.datetime.now(datetime.UTC)
    builder = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))  # the peers' clocks may be behind
        .not_valid_after(now + datetime.timedelta(days=days))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
    )
    if address:
        uri = x509.UniformResourceIdentifier(_ADDRESS_SCHEME + address)
        builder = builder.add_extension(x509.SubjectAlternativeName([uri]), critical=False)
    return builder.sign(key, algorithm=None)


def read_card(path: Path, role: Role | None = None) -> Card:
    """Reads a card, which must be for `role` if one is given."""
    try:
        with path.open("rb") as file:
            certificate = x509.load_pem_x509_certificate(file.read(_MAX_CARD_BYTES))
        (unit,) = certificate.subject.get_attributes_for_oid(NameOID.ORGANIZATIONAL_UNIT_NAME)
        address = _address(certificate)
        if unit.value not in get_args(Role):
            raise ValueError("no such role")
    except OSError as error:
        hint = f"get {role}'s card and pass it to the `trust` command" if role else None
        raise InputError(f"cannot read the card {path}: {error.strerror}", hint) from None
    except ValueError:
        raise InputError(f"{path} is not an scfe card") from None
    if role and unit.value != role:
        raise InputError(f"{path} is {unit.value!s}'s card, but {role}'s is needed there")
    return Card(
        role=cast(Role, unit.value),
        address=address,
        expires=certificate.not_valid_after_utc,
        fingerprint=certificate.fingerprint(hashes.SHA256()).hex(" ", 4),
        der=certificate.public_bytes(serialization.Encoding.DER),
        pem=certificate.public_bytes(serialization.Encoding.PEM),
    )


def _address(certificate: x509.Certificate) -> str | None:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return None
    (uri,) = names.get_values_for_type(x509.UniformResourceIdentifier)
    address = uri.removeprefix(_ADDRESS_SCHEME)
    split_address(address)
    return address
