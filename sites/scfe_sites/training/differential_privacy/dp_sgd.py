"""One step of DP-SGD (Abadi and others, 2016) by Opacus's ghost clipping, with noise from the OS."""

from math import hypot

import torch
from opacus.grad_sample import GradSampleModuleFastGradientClipping
from opacus.optimizers import DPOptimizerFastGradientClipping

from scfe_sites.training.differential_privacy.gaussian_noise import noised
from scfe_sites.training.differential_privacy.noise_schedule import Pace, Privacy
from scfe_sites.training.fastshap_losses import Batch

_LEAST_NOISE = 0.008
"""Keeps the steps short where there is hardly any noise."""
_NOISE_UNIT = 2.0**-16
"""What a noisy gradient is rounded to, in deviations of its noise."""


class _OsNoiseOptimizer(DPOptimizerFastGradientClipping):  # type: ignore[misc]
    """Opacus draws its noise from torch's generator, whose seed has only 32 bits."""

    def add_noise(self) -> None:
        deviation = self.noise_multiplier * self.max_grad_norm
        for weights in self.params:
            gradient = noised(weights.summed_grad.double().numpy(), deviation, deviation * _NOISE_UNIT)
            weights.grad = torch.from_numpy(gradient).float()


class PrivateDescent:
    """The learning rate is how far a step's noise moves a weight, so that one rate suits every epsilon."""

    def __init__(self, module: torch.nn.Module, pace: Pace, privacy: Privacy) -> None:
        noise = privacy.clip_norm * hypot(privacy.noise_multiplier / pace.batch_size, _LEAST_NOISE)
        self._module = GradSampleModuleFastGradientClipping(
            module, max_grad_norm=privacy.clip_norm, loss_reduction="sum"
        )
        self._optimizer = _OsNoiseOptimizer(
            torch.optim.SGD(module.parameters(), pace.learning_rate / noise),
            noise_multiplier=privacy.noise_multiplier,
            max_grad_norm=privacy.clip_norm,
            expected_batch_size=pace.batch_size,
        )

    def __call__(self, batch: Batch) -> None:
        self._optimizer.zero_grad()
        if len(batch.inputs):
            self._sum_clipped_gradients(batch)
        else:  # an empty Poisson batch must look like any other, so it still takes a step of noise
            for weights in self._optimizer.params:
                weights.grad = torch.zeros_like(weights)
        self._optimizer.step()

    def _sum_clipped_gradients(self, batch: Batch) -> None:
        """One pass measures each row's gradient, and a second adds them up, scaled.

        A row whose gradient is not finite adds nothing: a NaN passes clipping, and a step that failed would
        show that the row is there. Zero times NaN is NaN, so that row's input is blanked as well.
        """
        inputs = torch.from_numpy(batch.inputs).requires_grad_()  # else torch warns of Opacus's hooks
        outputs = self._module(inputs)
        outputs.retain_grad()
        torch.autograd.backward(batch.losses(outputs).sum())
        clipped = self._module.get_clipping_coef()[:, None] * outputs.grad
        is_finite = self._module.per_sample_gradient_norms.isfinite()[:, None]
        self._optimizer.zero_grad()
        self._module.disable_hooks()
        self._module(inputs.where(is_finite, 0)).backward(clipped.where(is_finite, 0))
        self._module.enable_hooks()
