"""Runs a model from an ONNX file or from LightGBM's text format. Neither format can hold Python code."""

import base64
import functools
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import Computation
from scfe_core.tables.table import FLAG_OFF, FLAG_ON
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats

Inputs = Sequence[tuple[Floats, Sequence[str]]]
"""Each input's cells, with the labels that a category's codes stand for."""
_ONNX_TYPES = {"float": "f4", "double": "f8", "int64": "i8", "int32": "i4", "bool": "?", "string": "O"}


class Runner(ABC):
    names: list[str]
    """Of its inputs. They may be made up, as `Column_0` is."""

    @abstractmethod
    def __call__(self, inputs: Inputs) -> Floats:
        """A column for each number that the model gives, such as each class's probability."""


def load_lightgbm() -> Any:
    import_module("torch")  # LightGBM needs OpenMP's library, which a slim Linux host has only in torch
    try:
        return import_module("lightgbm")
    except OSError:
        raise InputError(
            "LightGBM cannot load the OpenMP library",
            "on macOS, run `brew install libomp`; on Debian or Ubuntu, `apt install libgomp1`",
        ) from None


@functools.lru_cache(8)
def runner_of(content: str) -> Runner:
    """From a file's `content` in base 64. Raises a ValueError if it is in neither format."""
    raw = base64.b64decode(content)
    kind = _LightGbm if raw.removeprefix(b"\xef\xbb\xbf").startswith(b"tree") else _Onnx
    try:
        return kind(raw)
    except InputError:
        raise
    except Exception as error:  # the errors of ONNX Runtime have no narrower base class
        raise ValueError from error


def model_outputs(computation: Computation, cells: Floats, labels: Sequence[Sequence[str]]) -> Floats:
    """`cells` has a column for each of the model's inputs, and `labels` has each one's labels."""
    return runner_of(computation.content)(list(zip(cells.T, labels, strict=True)))


def scores_of(computation: Computation, outputs: Floats) -> Floats:
    """One of the model's outputs, on the scale that its column uses."""
    values = outputs[:, computation.output]
    if computation.is_log_odds:
        values = np.log(values.clip(1e-12) / (1 - values).clip(1e-12))
    scores = computation.offset + computation.factor * values
    return np.asarray(np.clip(scores, computation.low, computation.high))


class _LightGbm(Runner):
    def __init__(self, raw: bytes) -> None:
        text = raw.decode("utf-8-sig").replace("\r\n", "\n")
        if "\nend of trees" not in text:
            raise ValueError("it is cut off")
        # With `tree_sizes` the trees are parsed in threads, where an error would end the process.
        self._booster = load_lightgbm().Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text))
        self.names = self._booster.feature_name()

    def __call__(self, inputs: Inputs) -> Floats:
        """A model that was fitted on a data frame lists its categories, and knows each by its place."""
        listed = self._booster.pandas_categorical or []
        declared = set(self._booster.params.get("categorical_feature", ()))
        if len(declared) < len(listed):  # an ordered category is listed, and split like a number
            declared |= {at for at, (_, labels) in enumerate(inputs) if labels}
        lists = dict(zip(sorted(declared), listed, strict=False))
        columns = [_numbers(cells, labels, lists.get(at)) for at, (cells, labels) in enumerate(inputs)]
        return np.column_stack([self._booster.predict(np.column_stack(columns), num_threads=1)])


class _Onnx(Runner):
    def __init__(self, raw: bytes) -> None:
        if not raw.startswith(b"\x08"):  # a model begins with its version
            raise ValueError("it is no ONNX file")
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or its official builds report to their maker
        try:
            runtime = import_module("onnxruntime")
        except ImportError:
            raise InputError("an ONNX model needs ONNX Runtime", "install scfe[onnx]") from None
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4  # its log may quote a cell
        self._session = runtime.InferenceSession(raw, options, ["CPUExecutionProvider"])
        self._tensors = [
            (own.name, _ONNX_TYPES[own.type[len("tensor(") : -1]], [int(size) for size in own.shape[1:]])
            for own in self._session.get_inputs()
        ]
        self.names = [name for name, _, shape in self._tensors for _ in range(np.prod(shape, dtype=int))]

    def __call__(self, inputs: Inputs) -> Floats:
        waiting, feed = iter(inputs), {}
        for name, kind, shape in self._tensors:
            own = (next(waiting) for _ in range(np.prod(shape, dtype=int)))
            columns = [(_texts if kind == "O" else _numbers)(*column) for column in own]
            with np.errstate(invalid="ignore", over="ignore"):
                feed[name] = np.column_stack(columns).astype(kind).reshape(-1, *shape)
        outputs = (  # a classifier gives its probabilities as a dictionary for each row
            np.array([[*row.values()] for row in own]) if isinstance(own, list) else own
            for own in self._session.run(None, feed)
        )
        return np.column_stack([own for own in outputs if own.dtype.kind in "fiu"]).astype(np.float64)


def _numbers(cells: Floats, labels: Sequence[str], listed: Sequence[object] | None = None) -> Floats:
    """A label counts as the number or the flag that it spells, or as its place among those `listed`."""
    if listed is not None:
        places = {_key(own): at for at, own in enumerate(listed)}
        return np.array([places.get(_key(text), np.nan) for text in _texts(cells, labels)], np.float64)
    if not labels:
        return cells
    keys = [own if isinstance(own := _key(label), float) else np.nan for label in labels]
    return np.array([*keys, np.nan])[np.fmin(cells, len(labels)).astype(np.int64)]


def _texts(cells: Floats, labels: Sequence[str]) -> Any:
    if labels:
        return np.array([*labels, ""], object)[np.fmin(cells, len(labels)).astype(np.int64)]
    return np.array(["" if np.isnan(cell) else f"{cell:.15g}" for cell in cells], object)


def _key(label: object) -> float | str:
    text = fold(str(label))
    with suppress(ValueError):
        return float(text in FLAG_ON) if text in (*FLAG_ON, *FLAG_OFF) else float(text)
    return text
