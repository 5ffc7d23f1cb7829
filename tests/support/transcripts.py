"""Records all that each party receives."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from scfe_mpc.dealer.engine_with_dealer import MASKED

PAIRS = [("alice", "bob"), ("bob", "alice")]


@dataclass(frozen=True)
class Received:
    kind: str
    fields: dict
    header: bytes
    body: bytes

    @property
    def purpose(self):
        return self.fields.get("purpose")


@dataclass
class Transcript:
    frames: dict = field(default_factory=lambda: defaultdict(list))
    """By receiver and sender."""
    masks: dict = field(default_factory=lambda: defaultdict(list))
    one_way: set = field(default_factory=set)
    """The bytes of each value that its owner masked and sent, with nothing in return."""
    winners: dict = field(default_factory=dict)
    """How many, by the kind of candidates."""
    ranked: dict = field(default_factory=lambda: defaultdict(list))
    """By party: what each ranking opened to it."""

    @property
    def observers(self):
        def observer(receiver):
            def observe(sender, frame):
                kind, _, fields = frame.header.decode().partition(" ")
                received = Received(kind, json.loads(fields), bytes(frame.header), bytes(frame.body))
                self.frames[receiver, sender].append(received)

            return observe

        return {role: observer(role) for role in ("alice", "bob", "helper")}

    def kinds(self, receiver, sender):
        return {frame.kind for frame in self.frames[receiver, sender]}

    def masked(self, receiver, sender):
        frames = self.frames[receiver, sender]
        return [np.frombuffer(frame.body, np.int64) for frame in frames if frame.purpose == MASKED]

    def shapes(self, receiver, sender):
        shapes = defaultdict(list)
        for frame in self.frames[receiver, sender]:
            if frame.kind == "Block" and frame.purpose != MASKED:
                shapes[frame.purpose].append(tuple(frame.fields["shape"]))
        return shapes

    def combined(self):
        """A party knows what it sent, so it also knows each swap's sum and its XOR."""
        swapped = ([own for own in self.masked(*pair) if own.tobytes() not in self.one_way] for pair in PAIRS)
        pairs = list(zip(*swapped, strict=True))
        return [hers + his for hers, his in pairs], [hers ^ his for hers, his in pairs]


def looks_uniform(arrays):
    """A uniform transcript fails this less than once in 100,000 runs."""
    words = np.concatenate(arrays)
    if ((words >> 16) + 1 >> 1 == 0).any():  # small in size, as shares of zero and fixed-point numbers are
        return False
    for array in arrays:
        if abs(np.bitwise_count(array.view(np.uint64)).sum() - 32.0 * array.size) > 7 * 4 * array.size**0.5:
            return False
    for bytes_at_one_place in words.view(np.uint8).reshape(-1, 8).T:
        counts, expected = np.bincount(bytes_at_one_place, minlength=256), len(words) / 256
        if np.square(counts - expected).sum() / expected > 255 + 7 * math.sqrt(2 * 255):
            return False
    return True


def has_repeats(arrays):
    words = np.sort(np.concatenate(arrays))
    return bool((words[1:] == words[:-1]).any())
