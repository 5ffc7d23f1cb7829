"""Random OTs: the sender gets two pads, and the receiver a random choice and that pad. Each is used once.

A pad is the hash of a correlated OT's row: H(x, i) = P(P(x) XOR i) XOR P(x), where P is AES under a public
key (Guo, Katz, Wang and Yu, S&P 2020). The tweak i differs for every block under one key, and the key changes
every 2^13 blocks. One call of AES tests a guess against all the blocks of a key, so this gives 115 bits, for
pads of up to 2^14 words. Each doubling beyond that takes a bit.
"""

from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Ints
from scfe_core.wire.peer_link import Link
from scfe_mpc.engine_interface import MASKED
from scfe_mpc.pseudorandom_stream import KEY_BYTES, Stream
from scfe_mpc.two_party.full_duplex_byte_streams import Bytes, exchange
from scfe_mpc.two_party.oblivious_transfer.softspoken_extension import CHUNK, CORRECTION_BYTES, SoftSpoken

_BLOCKS_PER_KEY = 1 << 13


class Pads(NamedTuple):
    """A pad is a column of words."""

    if_zero: Ints
    if_one: Ints
    choices: Bytes
    chosen: Ints


class Transfers:
    def __init__(self, peer: Link) -> None:
        self.peer = peer
        self._source = SoftSpoken(peer)
        seed = np.frombuffer(random_bytes(KEY_BYTES, "key"), np.uint8)
        self._keys_to_send = Stream(seed.tobytes())
        self._keys_to_receive = Stream(peer.swap_array(MASKED, seed).tobytes())
        self._deltas = np.tile(self._source.delta, (_BLOCKS_PER_KEY, 1))
        self._to_send = self._to_receive = np.empty((0, 2), np.int64)
        self._choices = np.empty(0, np.uint8)

    def take(self, sending: int, receiving: int, words: int = 1) -> Pads:
        """The peer asks for the same, with the two counts swapped."""
        self._refill(sending, receiving)
        sent, self._to_send = np.split(self._to_send, [sending])
        received, self._to_receive = np.split(self._to_receive, [receiving])
        choices, self._choices = np.split(self._choices, [receiving])
        if_zero, if_one = np.empty((2, words, sending), np.int64)
        chosen = np.empty((words, receiving), np.int64)
        step = max(1, _BLOCKS_PER_KEY // -(-words // 2))
        for start in range(0, sending, step):
            part, aes = slice(start, start + step), _next_permutation(self._keys_to_send)
            _hash(aes, sent[part], if_zero[:, part])
            _hash(aes, sent[part] ^ self._deltas[: len(sent[part])], if_one[:, part])
        for start in range(0, receiving, step):
            part = slice(start, start + step)
            _hash(_next_permutation(self._keys_to_receive), received[part], chosen[:, part])
        return Pads(if_zero, if_one, choices, chosen)

    def _refill(self, sending: int, receiving: int) -> None:
        choices, to_receive = [self._choices], [self._to_receive]

        def next_corrections() -> Bytes:
            chunk, corrections = self._source.receive()
            choices.append(chunk.choices)
            to_receive.append(chunk.rows)
            return corrections

        outgoing = (next_corrections() for _ in range(len(self._choices), receiving, CHUNK))
        sizes = [CORRECTION_BYTES for _ in range(len(self._to_send), sending, CHUNK)]
        if to_send := [self._source.send(piece) for piece in exchange(self.peer, outgoing, sizes)]:
            self._to_send = np.concatenate([self._to_send, *to_send])
        if len(choices) > 1:
            self._choices, self._to_receive = np.concatenate(choices), np.concatenate(to_receive)


def _next_permutation(keys: Stream) -> CipherContext:
    return Cipher(algorithms.AES(keys.words(2).tobytes()), modes.ECB()).encryptor()


def _hash(aes: CipherContext, rows: Ints, pads: Ints) -> None:
    inner = _permute(aes, rows.reshape(1, -1))
    blocks = -(-len(pads) // 2)
    outer = _permute(aes, inner ^ np.arange(blocks * rows.size).reshape(blocks, -1))
    outer ^= inner
    pads[:blocks], pads[blocks:] = outer[:, ::2], outer[: len(pads) - blocks, 1::2]


def _permute(aes: CipherContext, words: Ints) -> Ints:
    result = np.empty(words.size + 2, np.int64)  # `update_into` wants a block to spare
    aes.update_into(words.reshape(-1).view(np.uint8).data, result.view(np.uint8).data)
    return result[:-2].reshape(words.shape)
