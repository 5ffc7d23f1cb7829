"""All that one party gets in a job about one person, reduced to the numbers that could say something.

It gets messages, values that are opened to it, and millions of words that should be masked. A uniform word
reads as a number once in sixteen times. So a word is kept only if it does so for every person in turn.
"""

import json
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_core.wire.frames import Frame, Message
from scfe_core.wire.peer_link import Block
from scfe_core.wire.socket_channel import Bye
from scfe_joint.protocol.engine_selection import Backend
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import AskedIds
from scfe_mpc.engine_interface import BOTH, Owner
from scfe_mpc.ranking.mpyc_relay import MpycBytes, MpycDone

_FIXED_POINT_LIMIT = 1 << 48
_FLOAT_LIMIT = 2.0**64
_MISSING = np.array(np.nan).view(np.int64)
_TEXT, _HIGH_BITS = np.uint64, 0x8080808080808080
"""Bytes are judged eight at a time, or too many would pass for ASCII by chance."""
_UNHEARD: tuple[type[Message], ...] = (AskedIds, MpycDone, Bye)
"""Bob is meant to learn the ID. The others are empty, and may come after the job has ended."""


class Listener:
    """An observer of one party's frames. Call `begin` before each person's job."""

    def __init__(self) -> None:
        self.bytes_received = 0
        self._fields: list[Counter[Hashable]] = []
        self._arrays: list[dict[Hashable, tuple[Ints, NDArray[Any]]]] = []
        self._readable: dict[Hashable, Ints] = {}

    def begin(self) -> None:
        self._fields.append(Counter())
        self._arrays.append({})

    def __call__(self, sender: str, frame: Frame) -> None:
        block = frame.parse(Block) if frame.holds(Block) else None
        if not self._fields or any(map(frame.holds, _UNHEARD)) or (block and block.purpose == "ids"):
            return
        self.bytes_received += frame.size
        kind, _, text = frame.header.decode().partition(" ")
        self._fields[-1][sender, kind, "bytes"] += len(frame.body)
        if frame.holds(MpycBytes):  # its stream is cut into frames by chance
            return
        if frame.body:
            words = np.resize(np.frombuffer(frame.body, np.uint8), -len(frame.body) // 8 * -8)
            self.hear(
                (sender, kind, text), words.view(_TEXT if block and block.dtype == "uint8" else np.int64)
            )
        else:
            place = sender, kind, self._count((sender, kind))
            self._fields[-1].update(dict(_leaves(json.loads(text), place)))

    def hear(self, name: Hashable, cells: NDArray[Any], *, is_opened: bool = False) -> None:
        if not self._fields:
            return
        key, cells = (name, cells.size, self._count((name, cells.size))), cells.reshape(-1)
        places = self._readable[key] if key in self._readable else np.arange(cells.size)
        self._readable[key] = places = places if is_opened else places[_is_readable(cells[places])]
        self._arrays[-1][key] = places, cells[places]

    def _count(self, name: Hashable) -> int:
        self._fields[-1][name] += 1
        return self._fields[-1][name]

    def numbers(self) -> Floats:
        """A row for each person, and a column for each number that differs between them.

        A text is a number too, one or zero. One that a single person has, like a request's name, is left out.
        """
        shared = Counter(key for own in self._fields for key in own)
        keys = [key for key, people in shared.items() if people > 1]
        parts = [_varying(np.array([[own[key] for key in keys] for own in self._fields], np.float64))]
        for key, places in self._readable.items():
            rows = {
                at: _read(own[key][1][np.searchsorted(own[key][0], places)])
                for at, own in enumerate(self._arrays)
                if key in own
            }
            part = np.full((len(self._arrays), max(map(len, rows.values()))), np.nan)
            part[list(rows)] = list(rows.values())
            parts.append(_varying(part))
        return np.hstack(parts)


def overhear(backend: Backend, listener: Listener) -> None:
    """Frames hold only the peer's share. This adds what a party works out with its own: each value that is
    opened to it, the sum of each swap, and what MPyC returns."""
    real_joined, hear = backend.joined, listener.hear

    @contextmanager
    def joined(*arguments: Any) -> Iterator[Party]:
        with real_joined(*arguments) as party:
            real_open, real_swap, real_rank = party.engine.open, party.peer.swap_array, party.open_winners

            def open_(share: Ints, purpose: str, to: tuple[Owner, ...] = BOTH) -> Ints:
                opened = real_open(share, purpose, to)
                if party.side in to:
                    hear(purpose, opened, is_opened=True)
                return opened

            def swap(purpose: str, own: Ints) -> Ints:
                theirs = real_swap(purpose, own)
                hear("sum", own + theirs)
                return theirs

            def rank(finalists: Ints, k: int, *, as_in_paper: bool = False) -> list[int]:
                winners = real_rank(finalists, k, as_in_paper=as_in_paper)
                hear("winners", np.array(winners + [-1] * (k - len(winners))), is_opened=True)
                return winners

            with (
                patch.object(party.engine, "open", open_),
                patch.object(party.peer, "swap_array", swap),
                patch.object(party, "open_winners", rank),
            ):
                yield party

    backend.joined = joined  # type: ignore[method-assign, assignment]


def _leaves(value: object, path: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, Any]]:
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, name))
    else:
        yield (path, value) if isinstance(value, int | float) else ((*path, value), 1)


def _is_readable(cells: NDArray[Any]) -> Bools:
    """As ASCII, in fixed point, or as a float, which is how a person's values travel in shares."""
    if cells.dtype == _TEXT:
        return np.asarray(cells & _HIGH_BITS == 0)
    sizes = np.abs(cells.view(np.float64))
    is_float = ((sizes > 1 / _FLOAT_LIMIT) & (sizes < _FLOAT_LIMIT)) | (cells == _MISSING)
    return np.asarray(_is_small(cells) | is_float)


def _is_small(words: Ints) -> Bools:
    return np.asarray((words > -_FIXED_POINT_LIMIT) & (words < _FIXED_POINT_LIMIT))


def _read(cells: NDArray[Any]) -> Floats:
    if cells.dtype == _TEXT:
        return cells.view(np.uint8).astype(np.float64)
    return np.where(_is_readable(cells) & ~_is_small(cells), cells.view(np.float64), cells)


def _varying(numbers: Floats) -> Floats:
    is_same = (numbers == numbers[:1]) | (np.isnan(numbers) & np.isnan(numbers[:1]))
    return numbers[:, ~is_same.all(axis=0)]
