"""One link of the chain: a small network that gives the odds of a column's bins."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, pad, relu

from scfe_alice.training.synthesis.bins import Bins
from scfe_core.type_aliases import Tick

BATCH_ROWS = 256
_HIDDEN = 64
_LEARNING_RATE = 0.01
_CHECK_EVERY = 50
_PATIENCE = 3
_MOST_HELD_OUT = 2000
_RIDGE = 1.0


def _held_out(rows: int) -> int:
    """How many rows, from the first on, judge the training and take no part in it."""
    return min(max(rows // 10, min(rows // 5, 100), 1), _MOST_HELD_OUT)


class BinClassifier(nn.Module):
    """Free logits, plus a bell over ordered bins whose centre and width depend on the inputs.

    It starts as a linear regression of normal scores, which is all that a few rows can support, and learns
    the rest from there.
    """

    def __init__(self, inputs: Tensor, classes: Tensor, bins: Bins, rng: np.random.Generator) -> None:
        super().__init__()

        def layer(outputs: int, width: int) -> nn.Parameter:
            return nn.Parameter(inputs.new_tensor(rng.normal(0, width**-0.5, (outputs, width))))

        count, width = len(bins.shares), inputs.shape[1]
        self.first, self.second = layer(_HIDDEN, width), layer(_HIDDEN, _HIDDEN)
        self.first_bias = nn.Parameter(inputs.new_zeros(_HIDDEN))
        self.second_bias = nn.Parameter(inputs.new_zeros(_HIDDEN))
        self.head = nn.Parameter(inputs.new_zeros(count + 2, _HIDDEN))
        self.head_bias = nn.Parameter(inputs.new_zeros(count + 2))
        self._prior = inputs.new_tensor(np.log(bins.shares))
        self._scores = inputs.new_tensor(bins.scores)
        self._slopes, self._spread = inputs.new_zeros(width, 1), 1.0
        start = _held_out(len(inputs))
        ordered = classes[start:] < len(self._scores)
        if ordered.any():
            self._regress(inputs[start:][ordered], self._scores[classes[start:][ordered]])

    def _regress(self, inputs: Tensor, scores: Tensor) -> None:
        inputs, scores = inputs.double(), scores.double()[:, None]
        ridge = _RIDGE * torch.eye(inputs.shape[1], device=inputs.device)
        slopes = torch.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ scores)
        variance = float((scores - inputs @ slopes).square().sum()) / max(len(inputs) - inputs.shape[1], 1)
        self._slopes, self._spread = slopes.float(), min(max(math.sqrt(variance), 0.05), 1.0)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = relu(linear(inputs, self.first, self.first_bias))
        hidden = relu(linear(hidden, self.second, self.second_bias))
        outputs = linear(hidden, self.head, self.head_bias)
        free, shift, sharpness = torch.split(outputs, [len(self._prior), 1, 1], 1)
        if len(self._scores) < 2:
            return self._prior + free
        distance = (self._scores - inputs @ self._slopes) / self._spread - shift
        # Dividing by the normal density turns a bin's share into its width, which the bell then weighs.
        bell = (self._scores.square() - distance.square() * sharpness.clamp(-4, 6).exp()) / 2
        if missing := len(self._prior) - len(self._scores):
            bell = pad(bell - (bell + self._prior[:-1]).logsumexp(1, keepdim=True), (0, missing))
        return self._prior + free + bell


def train(
    model: BinClassifier, inputs: Tensor, classes: Tensor, steps: int, rng: np.random.Generator, tick: Tick
) -> None:
    """Leaves the model with the weights that did best on the held-out rows."""
    held = _held_out(len(inputs))
    batch_rows = min(BATCH_ROWS, len(inputs) - held)
    check_every = min(_CHECK_EVERY, max(len(inputs) // BATCH_ROWS, 3))
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    best_loss, best_weights, setbacks = math.inf, model.state_dict(), 0
    for step in range(steps + 1):
        if step % check_every == 0 or step == steps:
            tick(step / steps)
            with torch.no_grad():
                loss = float(cross_entropy(model(inputs[:held]), classes[:held]))
                fit = float(cross_entropy(model(inputs[held : 2 * held]), classes[held : 2 * held]))
            if loss < best_loss:
                best_loss, setbacks = loss, 0
                best_weights = {name: weight.clone() for name, weight in model.state_dict().items()}
            else:
                setbacks += fit < loss
            if step == steps or setbacks > 2 * _PATIENCE:
                break
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / 20, 1 - step / steps)
        batch = torch.from_numpy(rng.integers(held, len(inputs), batch_rows)).to(inputs.device)
        optimizer.zero_grad()
        torch.autograd.backward(cross_entropy(model(inputs[batch]), classes[batch]))
        optimizer.step()
    model.load_state_dict(best_weights)
