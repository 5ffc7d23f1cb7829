"""SDV's CTGAN (the paper's synthesizer), TVAE and Gaussian copula.

SDV sees only numbered columns and codes, so that its logs and errors have no name or label to quote, and
its detection of column types, which invents values for `latitude` and the like, never runs.
"""

import logging
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pandas as pd

from scfe_alice.training.synthesis.synthesizer_settings import Fitting
from scfe_core.config.sections.study_and_policy import Synthesizer
from scfe_core.errors import TrainingError
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Floats, Tick

_DEFAULT_EPOCHS = 300
_BATCH_ROWS = 500
_TICK_SECONDS = 0.5
_TABLE = "rows"
_MISSING_CODE = -1


class _Stopped(BaseException):
    """Unwinds SDV's training. It is no `Exception`, since SDV catches those in places."""


class _Progress:
    """SDV has no callbacks, so this counts its optimisers' steps, and stops it at one."""

    def __init__(self, steps: int) -> None:
        self._steps, self._done = steps, 0
        self.stop = threading.Event()

    @property
    def fraction(self) -> float:
        return 0.95 * min(self._done / self._steps, 1.0)

    def check(self) -> None:
        if self.stop.is_set():
            raise _Stopped

    def count_step(self, *_: object) -> None:
        self._done += 1
        self.check()


def sample_sdv(
    schema: Schema, values: Floats, rows: int, method: Synthesizer, fitting: Fitting, tick: Tick
) -> Floats:
    """The work runs in a thread, so that ticks go on while SDV is imported or fits a column."""
    batches = 2 * max(len(values) // _BATCH_ROWS, 1) if method == "ctgan" else -(-len(values) // _BATCH_ROWS)
    progress = _Progress((fitting.epochs or _DEFAULT_EPOCHS) * batches)
    with ThreadPoolExecutor(1, "sdv") as pool:
        work = pool.submit(_run, schema, values, rows, method, fitting, progress)
        try:
            while not wait([work], _TICK_SECONDS).done:
                tick(progress.fraction)
        finally:
            progress.stop.set()
    return work.result()


def _run(
    schema: Schema, values: Floats, rows: int, method: Synthesizer, fitting: Fitting, progress: _Progress
) -> Floats:
    from scfe_core.torch_setup import torch_device

    epochs, device, rng = fitting
    on_gpu = torch_device(device).type == "cuda"
    kinds = {
        f"c{at}": "categorical" if column.kind == "category" or column.low == column.high else "numerical"
        for at, column in enumerate(schema.columns)
    }
    is_coded = np.array([kind == "categorical" for kind in kinds.values()])
    lows = np.array([column.low for column in schema.columns])
    spans = np.array([column.span for column in schema.columns])
    scaled = (values - lows) / spans
    frame = pd.DataFrame(np.where(is_coded & np.isnan(values), _MISSING_CODE, scaled), columns=list(kinds))
    frame = frame.astype({name: "int64" for name, kind in kinds.items() if kind == "categorical"})
    with_gaps = np.flatnonzero(~is_coded & np.isnan(values).any(axis=0))
    for at in with_gaps:  # SDV would place a number's gaps at random, whatever the row
        is_missing = np.isnan(values[:, at])
        frame.loc[is_missing, f"c{at}"] = rng.choice(scaled[~is_missing, at], is_missing.sum())
        frame[f"missing{at}"], kinds[f"missing{at}"] = is_missing.astype(np.int64), "categorical"
    fit_seed, sample_seed = rng.integers(2**31, size=2).tolist()
    with _contained(fit_seed, on_gpu, progress):
        model = _model(method, kinds, epochs or _DEFAULT_EPOCHS, on_gpu)
        progress.check()
        try:
            model.fit({_TABLE: frame})
            model._set_random_state(sample_seed)  # or SDV samples from one fixed, public seed
            sampled = model.sample(rows)[_TABLE][list(kinds)].to_numpy(dtype=np.float64)
        except Exception as error:  # its messages may quote values
            raise TrainingError(
                f"SDV's `{method}` failed on this table ({type(error).__name__})",
                "set `study.synthesizer: chain`",
            ) from None
    cells, flags = np.hsplit(sampled, [len(schema.columns)])
    is_gap = is_coded & (cells == _MISSING_CODE)
    is_gap[:, with_gaps] = flags == 1
    synthetic: Floats = np.where(is_gap, np.nan, cells) * spans + lows
    return synthetic


def _model(method: Synthesizer, kinds: dict[str, str], epochs: int, on_gpu: bool) -> Any:
    from sdv.metadata import Metadata
    from sdv.single_table import CTGANSynthesizer, GaussianCopulaSynthesizer, TVAESynthesizer

    columns = {name: {"sdtype": kind} for name, kind in kinds.items()}
    metadata = Metadata.load_from_dict({"tables": {_TABLE: {"columns": columns}}})
    if method == "copula":
        return GaussianCopulaSynthesizer(metadata, enforce_rounding=False)
    network = CTGANSynthesizer if method == "ctgan" else TVAESynthesizer
    return network(metadata, enforce_rounding=False, epochs=epochs, batch_size=_BATCH_ROWS, enable_gpu=on_gpu)


@contextmanager
def _contained(seed: int, on_gpu: bool, progress: _Progress) -> Iterator[None]:
    """SDV draws from the global generators, starts workers, warns and logs; none of it outlasts this."""
    import joblib
    import torch
    from torch.optim.optimizer import register_optimizer_step_post_hook

    from scfe_core.torch_setup import one_thread

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(joblib.parallel_config(backend="sequential"))
        stack.enter_context(one_thread())
        stack.enter_context(torch.random.fork_rng(devices=None if on_gpu else []))
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(register_optimizer_step_post_hook(progress.count_step))
        for name in ("sdv", "rdt", "ctgan", "copulas", "SingleTableSynthesizer"):
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        np.random.seed(seed)
        torch.manual_seed(seed)
        yield
