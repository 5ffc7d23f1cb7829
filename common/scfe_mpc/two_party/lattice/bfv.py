"""BFV encryption (Fan and Vercauteren, 2012) of polynomials mod t, for sums of products with plaintexts.

A ciphertext holds up to eight messages, each under a secret s of its own, with one uniform a between them:
c + as = Qm / t + noise, where t is 2^64 or a prime of 60 bits. This is the multi-secret form of Bae, Cheon,
Hanrot, Park and Stehlé (CRYPTO 2024). It saves multiplying and sending an a for each message.

SEAL draws the secrets, and does the transforms and the products of polynomials. The rest is put together
here: the noise, in SEAL's distributions, the scaling by Q / t, and what a reply needs before it goes back to
the secrets' owner, who could otherwise read the plaintexts from a and from the noise:

- a fresh public-key encryption of uniform masks is added. It hides a, and the masks are the replier's shares;
- with it goes a flood of uniform noise, which drowns that of the products (Gentry's thesis, 2009);
- only the wanted coefficients of each c are sent, after a switch to a Q of 88 bits.

That paper has no replies, so their argument is ours. The fresh encryption is the public key times a ternary
u, with noise e added to its a. The flood drowns all that u and e add to the noise of each c. Then u shows
only in au + e, which is one ring-LWE sample, so one u serves all eight messages.

The noise. Q has 200 bits, so decryption is right up to nearly 2^135. A fresh coefficient's noise is at most
21, and the scaling adds less than 1. A factor's coefficients are at most 2^63, or 2^65 for its first, and a
sum has at most `MOST_TERMS` of them, in at most 4,096 factors. So the products' noise is always below 2^88.
The flood is 2^134, so decryption never fails.

A coefficient whose products have the noise n is within a statistical distance of |n| / 2^135 of one that
tells nothing, and a job's distances add up. Fresh noise is independent of the factors, so its part of n is a
random walk: 2^75 or less on average, which gives 2^-60. The scaling's part is one too if the factors are
uniform, and is about 2^75 at most if they are a party's own values of up to 50 bits. A job of 2.5 GB sends
fewer than 2^28 coefficients, which gives 2^-32. Most sums are far shorter: those of such a job add up to
about 2^-42.

A message takes 205 kB. A reply takes 90 kB, and 11 bytes for each wanted coefficient.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import seal

from scfe_core.randomness import random_bytes
from scfe_core.type_aliases import Ints
from scfe_core.wire.peer_link import Link
from scfe_mpc.engine_interface import MASKED
from scfe_mpc.pseudorandom_stream import KEY_BYTES, Stream
from scfe_mpc.two_party.full_duplex_byte_streams import Bytes, exchange
from scfe_mpc.two_party.lattice import noise
from scfe_mpc.two_party.lattice.polynomials import (
    DEGREE,
    PRIMES,
    REPLY_PRIMES,
    WORD,
    Ciphertext,
    Plaintext,
    last_words,
    pack,
    packed_size,
    parts_of,
    reduce,
    ring,
    times,
    unpack,
)

CIPHERTEXT = "ciphertext"
MESSAGE_BYTES = packed_size(DEGREE, PRIMES)
SECRETS = 8
MOST_TERMS = 1 << 20
"""So many coefficients of factors may enter one sum."""
_COLUMN = np.array(PRIMES)[:, None]


def reply_size(wanted: int) -> int:
    return packed_size(DEGREE + wanted, REPLY_PRIMES)


class Keys:
    """This party's secrets and the peer's public key, for one job.

    A message or a factor is an array of coefficients, which may stop before its last zeros. A stack has a row
    for each message of one ciphertext, and its height is their number.
    """

    def __init__(self, peer: Link) -> None:
        self._peer, self._ring, self._evaluator = peer, ring(), ring().evaluator
        context = self._ring.context
        self._secrets = [
            seal.Decryptor(context, seal.KeyGenerator(context).secret_key()) for _ in range(SECRETS)
        ]
        self._random = random = Stream(random_bytes(KEY_BYTES, "key"))
        self._ternaries = self._ring.transform(_residues(noise.ternary(random)) for _ in itertools.count())
        seed = np.frombuffer(random_bytes(KEY_BYTES, "key"), np.uint8)
        self._own_uniforms = Stream(seed.tobytes())
        self._their_uniforms = Stream(peer.swap_array(MASKED, seed).tobytes())
        # A public key is an encryption of zeros.
        *firsts, a = parts_of(*self.upload([np.zeros((SECRETS, 1), np.int64)], [SECRETS]))
        self._public_keys = [self._ring.ciphertext([*firsts[: at + 1], a]) for at in range(SECRETS)]

    def upload(self, stacks: Iterable[Ints], heights: Sequence[int], t: int = WORD) -> list[Ciphertext]:
        """Sends this party's stacks encrypted, and returns the peer's, which have these heights."""
        outgoing = (self._encrypt(stack, t) for stack in stacks)
        pieces = exchange(self._peer, outgoing, [height * MESSAGE_BYTES for height in heights], CIPHERTEXT)
        return [self._load(piece) for piece in pieces]

    def factors(self, polynomials: Iterable[Ints], t: int = WORD) -> list[Plaintext]:
        lifted = (_lift(polynomial, t) for polynomial in polynomials)
        return [self._ring.plaintext(values) for values in self._ring.transform(lifted)]

    def sum_of_products(self, ciphertexts: Sequence[Ciphertext], factors: Sequence[Plaintext]) -> Ciphertext:
        total = self._evaluator.multiply_plain(ciphertexts[0], factors[0])
        for ciphertext, factor in zip(ciphertexts[1:], factors[1:], strict=True):
            self._evaluator.add_inplace(total, self._evaluator.multiply_plain(ciphertext, factor))
        return total

    def share(
        self, sums: Iterable[tuple[Ciphertext, Ints]], expected: Sequence[tuple[int, Ints]], t: int = WORD
    ) -> tuple[list[Ints], list[Ints]]:
        """Each sum comes with the places of its wanted coefficients. `expected` has the height and the places
        of each of the peer's.

        Returns the masks of this party's sums, and the peer's sums plus its masks, mod t. All are flat.
        """
        masks = []

        def replies() -> Iterator[Bytes]:
            for total, wanted in sums:
                count = (total.size() - 1) * len(wanted)
                masks.append(self._random.words(count) if t == WORD else noise.below(self._random, t, count))
                yield self._reply(total, wanted, _scale(masks[-1], t))

        sizes = [reply_size(height * len(wanted)) for height, wanted in expected]
        pieces = exchange(self._peer, replies(), sizes, CIPHERTEXT)
        read = [_unscale(self._noisy(piece, *expected[at]), t) for at, piece in enumerate(pieces)]
        return masks, read

    def _encrypt(self, stack: Ints, t: int) -> Bytes:
        """Only each c is sent: a comes from a public stream. SEAL's decryption of (x, -a) is x - as."""
        a = _uniform(self._own_uniforms)
        minus_a = np.where(a, _COLUMN - a, 0)
        noisy = (_residues(_padded(_scale(message, t)) + noise.small(self._random)) for message in stack)
        firsts = [
            _decrypt(self._secrets[at], self._ring.ciphertext([x, minus_a]))
            for at, x in enumerate(self._ring.transform(noisy))
        ]
        return np.concatenate([pack(first, PRIMES) for first in firsts])

    def _load(self, piece: Bytes) -> Ciphertext:
        firsts = [unpack(self._peer, own, PRIMES) for own in piece.reshape(-1, MESSAGE_BYTES)]
        return self._ring.ciphertext([*firsts, _uniform(self._their_uniforms)])

    def _reply(self, total: Ciphertext, wanted: Ints, scaled_masks: Ints) -> Bytes:
        """The fresh encryption is the public key times a ternary polynomial, plus noise."""
        public_key = self._public_keys[total.size() - 2]
        hidden = self._evaluator.multiply_plain(public_key, self._ring.plaintext(next(self._ternaries)))
        self._evaluator.add_inplace(hidden, total)
        self._evaluator.transform_from_ntt_inplace(hidden)
        *firsts, a = parts_of(hidden)
        covered = np.hstack([first[:, wanted] for first in firsts]) + scaled_masks
        covered += noise.flood(self._random, covered.shape[1])
        return pack(_switch(np.hstack([a + noise.small(self._random), covered])), REPLY_PRIMES)

    def _noisy(self, reply: Bytes, height: int, wanted: Ints) -> Ints:
        """The wanted coefficients of each c + as."""
        a, firsts = np.hsplit(unpack(self._peer, reply, REPLY_PRIMES), [DEGREE])
        alone = self._ring.ciphertext([np.zeros_like(a), *self._ring.transform([a])])
        products = self._ring.transform((_decrypt(own, alone) for own in self._secrets[:height]), back=True)
        return np.asarray(firsts + np.hstack([product[:, wanted] for product in products]))


def _decrypt(secret: seal.Decryptor, pair: Ciphertext) -> Ints:
    return last_words(secret.decrypt(pair).to_bytes(), pair.coeff_modulus_size(), DEGREE)


def _scale(message: Ints, t: int) -> Ints:
    """Qm / t is within one of (Qm - r) / t, where r is Qm mod t, and Qm is zero mod each prime."""
    rest = times(message, math.prod(PRIMES), t)
    return np.stack([times(rest, -pow(t, -1, prime), prime) for prime in PRIMES])


def _switch(residues: Ints) -> Ints:
    """Divides by the last prime and rounds, until those of a reply are left."""
    rows = list(residues)
    for prime in reversed(PRIMES[len(REPLY_PRIMES) :]):
        rest = reduce(rows.pop() + prime // 2, prime) - prime // 2
        rows = [times(row - rest, pow(prime, -1, p), p) for row, p in zip(rows, PRIMES, strict=False)]
    return np.stack(rows)


def _unscale(residues: Ints, t: int) -> Ints:
    """tx / Q, rounded, mod t. That is (tx - r) / Q for the smallest r = tx mod Q. By the Chinese remainders
    r / Q is a sum of fractions y / p less the nearest whole number, and mod t the tx drops out."""
    whole, fractions = np.zeros(residues.shape[1], np.int64), np.zeros(residues.shape[1])
    for row, prime in zip(residues, REPLY_PRIMES, strict=True):
        y = times(row, t * pow(math.prod(REPLY_PRIMES) // prime, -1, prime), prime)
        whole -= times(y, pow(prime, -1, t), t)
        fractions += y / prime
    return times(whole + np.rint(fractions).astype(np.int64), 1, t)


def _lift(factor: Ints, t: int) -> Ints:
    """Centred, which keeps the noise from drifting. SEAL throws on a factor of zero, and t more in the first
    coefficient changes no product."""
    if t != WORD:
        factor = np.where(factor > t // 2, factor - t, factor)
    lifted = _padded(_residues(factor))
    lifted[:, 0] = [(int(factor[0]) + t) % prime for prime in PRIMES]
    return lifted


def _residues(values: Ints) -> Ints:
    """From whole numbers, or from a row for each prime."""
    rows = np.broadcast_to(values, (len(PRIMES), values.shape[-1]))
    return np.stack([reduce(row, prime) for row, prime in zip(rows, PRIMES, strict=True)])


def _padded(residues: Ints) -> Ints:
    whole = np.zeros((len(residues), DEGREE), np.int64)
    whole[:, : residues.shape[1]] = residues
    return whole


def _uniform(stream: Stream) -> Ints:
    return np.stack([noise.below(stream, prime, DEGREE) for prime in PRIMES])
