"""Synthetic rows for the columns that one party holds, made without any peer."""

from importlib.util import find_spec

import numpy as np

from scfe_alice.training.synthesis.synthesizer_settings import Fitting
from scfe_core.config.node_configs import Device
from scfe_core.config.sections.study_and_policy import Synthesizer
from scfe_core.errors import InputError
from scfe_core.structure.relations.synthetic_repair import repair_rows
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Floats, Tick


def check_synthesizer(method: Synthesizer) -> None:
    if method != "chain" and find_spec("sdv") is None:
        raise InputError(
            f"the synthesizer `{method}` needs SDV, which is not installed",
            "run `scripts/setup sdv` in scfe's folder, or set `study.synthesizer: chain`",
        )


def synthesize(
    schema: Schema,
    values: Floats,
    rows: int,
    *,
    method: Synthesizer,
    epochs: int | None,
    device: Device,
    rng: np.random.Generator,
    tick: Tick,
) -> Floats:
    """New rows like `values`, which are coded as by `Schema.adopt`. A pooled label is `len(categories)`."""
    check_synthesizer(method)
    tick(0.0)
    cleaned, fitting = _cleaned(schema, values), Fitting(epochs, device, rng)
    if method == "chain":
        from scfe_alice.training.synthesis.autoregressive import sample_chain

        synthetic = sample_chain(schema, cleaned, rows, fitting, tick)
    else:
        from scfe_alice.training.synthesis.sdv_models import sample_sdv

        synthetic = sample_sdv(schema, cleaned, rows, method, fitting, tick)
    tick(1.0)
    return repair_rows(schema, synthetic)


def _cleaned(schema: Schema, values: Floats) -> Floats:
    """Rare labels become one, and a mistyped cell becomes its column's median."""
    cleaned = np.empty_like(values)
    for at, column in enumerate(schema.columns):
        cleaned[:, at] = column.pooled(values[:, at])
        if column.kind != "category":
            cells = column.quantities(values[:, at])
            if (is_mistyped := (cells < column.low) | (cells > column.high)).any():
                cleaned[is_mistyped, at] = np.nanquantile(cells, 0.5, method="nearest")
    return cleaned
