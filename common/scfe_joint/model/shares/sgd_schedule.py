"""Momentum SGD's batches and rates. They follow from public numbers, and are the same in both modes."""

import math
from collections.abc import Iterator
from typing import Self

from pydantic import Field

from scfe_core.config.sections.study_and_policy import Network
from scfe_core.type_aliases import Ints, Record
from scfe_mpc.pseudorandom_stream import Stream

MOMENTUM = 0.9
GRADIENT_LIMIT = 0.1
"""Each weight's mean gradient is clipped to this, or one outlier in a batch could undo all training."""
_WARM_UP = 0.1
_STEPS_PER_ROOT_ROW = 8
_STEP_RANGE = (200, 1200)
_BATCH_RANGE = (32, 512)
_FULL_RATE_BATCH = 256
_PRIOR_ROWS = 4.0
"""Weight decay is this over the number of rows: a fixed prior, which more data outweighs."""


class Schedule(Record):
    steps: int = Field(ge=1)
    batch_size: int = Field(ge=1, le=8192)
    peak_rate: float
    decay: float

    @classmethod
    def of(cls, network: Network, rows: int) -> Self:
        batch_size = min(rows, network.batch_size or _clamp(2 ** int(math.log2(rows / 16)), _BATCH_RANGE))
        per_epoch = rows // batch_size
        if network.epochs:
            steps = network.epochs * per_epoch
        else:
            steps = max(_clamp(round(_STEPS_PER_ROOT_ROW * math.sqrt(rows)), _STEP_RANGE), 2 * per_epoch)
        peak_rate = network.learning_rate * min(1.0, math.sqrt(batch_size / _FULL_RATE_BATCH))
        return cls(steps=steps, batch_size=batch_size, peak_rate=peak_rate, decay=_PRIOR_ROWS / rows)

    def rate(self, step: int) -> float:
        """Rises, then falls to nothing, both linearly."""
        done = (step + 0.5) / self.steps
        return self.peak_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))

    def batches(self, rows: int, stream: Stream) -> Iterator[Ints]:
        per_epoch = rows // self.batch_size
        for first in range(0, self.steps, per_epoch):
            order = stream.permutation(rows)[: per_epoch * self.batch_size]
            yield from order.reshape(per_epoch, -1)[: self.steps - first]


def _clamp(value: int, limits: tuple[int, int]) -> int:
    return min(max(value, limits[0]), limits[1])
