"""Random OTs from public-key encryption: Even, Goldreich and Lempel (1985), with hashed ElGamal on P-256.

The receiver sends two public keys for each OT. It made the one that it chooses, and the other is a random
point whose logarithm nobody knows. The sender sends one point R = rG, and its two keys are the hashes of r
times each. Both parties play both parts at once, in one round.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from scfe_core.randomness import random_bits, random_bytes
from scfe_core.wire.peer_link import Link

POINTS = "curve points"
_CURVE = ec.SECP256R1()
_POINT_BYTES = 33


def base_transfers(peer: Link, choices: Sequence[int]) -> tuple[list[tuple[bytes, bytes]], list[bytes]]:
    """Both keys of each OT that this party sends, and the chosen key of each that it receives."""
    as_sender = ec.generate_private_key(_CURVE)
    as_receiver = [ec.generate_private_key(_CURVE) for _ in choices]
    sent = [_encode(as_sender.public_key())]
    for key, choice in zip(as_receiver, choices, strict=True):
        real, blind = _encode(key.public_key()), _random_point()
        sent += [blind, real] if choice else [real, blind]
    received = peer.swap_array(POINTS, np.frombuffer(b"".join(sent), np.uint8)).reshape(-1, _POINT_BYTES)
    try:
        sender, *offered = (_decode(point.tobytes()) for point in received)
    except ValueError:
        raise peer.fault("sent a point that is not on the curve") from None
    keys = [_key(at // 2, as_sender, point) for at, point in enumerate(offered)]
    chosen = [_key(at, key, sender) for at, key in enumerate(as_receiver)]
    return list(zip(keys[::2], keys[1::2], strict=True)), chosen


def _key(index: int, own: ec.EllipticCurvePrivateKey, other: ec.EllipticCurvePublicKey) -> bytes:
    both = sorted([_encode(own.public_key()), _encode(other)])
    return hashlib.sha256(b"".join([index.to_bytes(4), *both, own.exchange(ec.ECDH(), other)])).digest()


def _random_point() -> bytes:
    """Uniform, as a real key is: about half of all x have a point, with either sign."""
    while True:
        encoded = bytes([2 + random_bits(1, "point")]) + random_bytes(_POINT_BYTES - 1, "point")
        with suppress(ValueError):
            return _encode(_decode(encoded))


def _encode(point: ec.EllipticCurvePublicKey) -> bytes:
    return point.public_bytes(Encoding.X962, PublicFormat.CompressedPoint)


def _decode(encoded: bytes) -> ec.EllipticCurvePublicKey:
    return ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, encoded)
