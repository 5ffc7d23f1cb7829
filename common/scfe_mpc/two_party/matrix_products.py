"""A matrix product's cross terms: Alice's left share times Bob's right, and his left times her right.

For each term one party encrypts its matrix, and the other multiplies that by its own and replies. It takes
two rounds. Which party encrypts, and in what blocks, follows from the labels alone:

- rows and columns in which a share is known to be zero are left out;
- in a matrix times its own transpose, the second term is the transpose of the first;
- a large term that comes alone is cut in two, and each party encrypts one half, so that both work at once;
- a small operand is expected to come as often again as it has come already. When that pays, it stays with
  the peer, encrypted, and each later product costs only the replies.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from scfe_core.type_aliases import Bools, Ints
from scfe_mpc.engine_interface import BOTH, Masked, Owner
from scfe_mpc.fixed_point import zeros
from scfe_mpc.two_party.lattice.bfv import Keys
from scfe_mpc.two_party.lattice.matrix_packing import MOST_MESSAGES, Packing, plan
from scfe_mpc.two_party.lattice.polynomials import Ciphertext
from scfe_mpc.two_party.operand_tracking import held_by

_INNER_AT_ONCE = 4096
"""Longer sums are taken in parts, which bounds the memory, and the noise in `bfv`."""
_MOST_ENTRIES_KEPT = 1 << 19
_WORTH_HALVING = 3000


class _Operand(NamedTuple):
    """What one party holds of a matrix, with the summed index last."""

    owner: Owner
    rows: Bools
    part: Masked

    def along(self, inner: slice) -> "_Operand":
        return self._replace(part=self.part[:, inner])


class _Term(NamedTuple):
    cost: int
    name: Hashable
    """Equal for the same encrypted entries, against a plain matrix of the same size, and seldom otherwise."""
    upload: "_Upload | None"
    """If the peer has those entries already."""
    plan: Packing
    encrypted: _Operand
    plain: _Operand
    is_turned: bool
    """Whether it is the right matrix that is encrypted."""


class _Upload(NamedTuple):
    labels: Ints
    plan: Packing
    ciphertexts: list[Ciphertext]
    """Empty at the party that made them."""


class Matrices:
    def __init__(self, keys: Keys, side: Owner) -> None:
        self._keys, self._side = keys, side
        self._uses: Counter[Hashable] = Counter()
        self._uploads: dict[Hashable, _Upload] = {}

    def cross_terms(self, left: Masked, right: Masked) -> Ints:
        right = right.view(np.transpose)
        is_gram = np.array_equal(left.difference, right.difference)
        result = zeros(len(left.mask), len(right.mask))
        for start in range(0, left.mask.shape[1], _INNER_AT_ONCE):
            part = np.s_[:, start : start + _INNER_AT_ONCE]
            orders = [BOTH] if is_gram else [BOTH, BOTH[::-1]]
            terms = [term for owners in orders if (term := self._choose(left[part], right[part], *owners))]
            if len(terms) == 1 and terms[0].cost > _WORTH_HALVING:
                terms = self._halved(*terms)
            uploads = self._upload(terms)
            for term, share in zip(terms, self._multiply(terms, uploads), strict=True):
                target = result.T if term.is_turned else result
                target[np.ix_(term.encrypted.rows, term.plain.rows)] += share
            self._keep(terms, uploads)
        return result + result.T if is_gram else result

    def _choose(self, left: Masked, right: Masked, of_left: Owner, of_right: Owner) -> _Term | None:
        in_left, in_right = held_by(of_left, left), held_by(of_right, right)
        inner = np.asarray(in_left.any(axis=0) & in_right.any(axis=0))
        if not inner.any():
            return None
        rows, columns = (np.asarray(held[:, inner].any(axis=1)) for held in (in_left, in_right))
        first = _Operand(of_left, rows, _only(left, rows, inner))
        second = _Operand(of_right, columns, _only(right, columns, inner))
        return min(
            self._term(first, second, False), self._term(second, first, True), key=lambda term: term.cost
        )

    def _term(self, encrypted: _Operand, plain: _Operand, is_turned: bool) -> _Term:
        labels = encrypted.part.difference
        rows, inner, columns = *labels.shape, len(plain.part.mask)
        name = encrypted.owner, rows, inner, columns, labels[0].tobytes()[-64:], int(labels.sum())
        if (upload := self._uploads.get(name)) and np.array_equal(upload.labels, labels):
            return _Term(upload.plan.cost_of_use, name, upload, upload.plan, encrypted, plain, is_turned)
        uses = self._uses[name] = self._uses[name] + 1 if labels.size <= _MOST_ENTRIES_KEPT else 1
        best = plan(rows, inner, columns, uses)
        return _Term(best.cost(uses), name, None, best, encrypted, plain, is_turned)

    def _halved(self, term: _Term) -> list[_Term]:
        """Only if the halves cost little more than the whole."""
        inner = term.plan.inner.length
        if inner < 2:
            return [term]
        early, late = slice(inner // 2), slice(inner // 2, None)
        halves = [
            self._term(term.encrypted.along(early), term.plain.along(early), term.is_turned),
            self._term(term.plain.along(late), term.encrypted.along(late), not term.is_turned),
        ]
        return halves if 2 * sum(half.cost for half in halves) < 3 * term.cost else [term]

    def _upload(self, terms: list[_Term]) -> list[_Upload]:
        new = [term for term in terms if not term.upload]
        own = (
            one for term in new if self._is_own(term) for one in term.plan.stacks(term.encrypted.part.mask)
        )
        received = iter(self._keys.upload(own, [height for term in new for height in self._due(term)]))
        return [
            term.upload
            or _Upload(term.encrypted.part.difference, term.plan, [next(received) for _ in self._due(term)])
            for term in terms
        ]

    def _due(self, term: _Term) -> list[int]:
        """The heights of the stacks that the peer sends."""
        return [] if self._is_own(term) else np.repeat(term.plan.heights, term.plan.inner.count).tolist()

    def _multiply(self, terms: list[_Term], uploads: list[_Upload]) -> list[Ints]:
        sums = (
            total
            for term, upload in zip(terms, uploads, strict=True)
            if not self._is_own(term)
            for total in self._sums(term, upload.ciphertexts)
        )
        expected = [
            (height, term.plan.wanted)
            for term in filter(self._is_own, terms)
            for height in term.plan.heights * term.plan.columns.count
        ]
        masks, read = map(iter, self._keys.share(sums, expected))
        return [
            term.plan.assemble(read) if self._is_own(term) else -term.plan.assemble(masks) for term in terms
        ]

    def _sums(self, term: _Term, ciphertexts: list[Ciphertext]) -> Iterator[tuple[Ciphertext, Ints]]:
        for column in range(term.plan.columns.count):
            factors = self._keys.factors(term.plan.factors(term.plain.part.mask, column))
            for start in range(0, len(ciphertexts), len(factors)):
                total = self._keys.sum_of_products(ciphertexts[start : start + len(factors)], factors)
                yield total, term.plan.wanted

    def _keep(self, terms: list[_Term], uploads: list[_Upload]) -> None:
        """Keeps what has come more than once, and drops the longest unused until the rest is few enough."""
        for term, upload in zip(terms, uploads, strict=True):
            self._uploads.pop(term.name, None)
            if self._uses[term.name] > 1:
                self._uploads[term.name] = upload
        while sum(upload.plan.messages for upload in self._uploads.values()) > MOST_MESSAGES:
            oldest = next(iter(self._uploads))
            del self._uploads[oldest], self._uses[oldest]

    def _is_own(self, term: _Term) -> bool:
        return term.encrypted.owner == self._side


def _only(matrix: Masked, rows: Bools, columns: Bools) -> Masked:
    matrix = matrix if rows.all() else matrix[rows]
    return matrix if columns.all() else matrix.view(lambda part: part.compress(columns, axis=1))
