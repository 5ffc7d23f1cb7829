"""LightGBM's macOS wheel does not bring the OpenMP library."""

import pytest

from scfe_core.errors import InputError
from scfe_core.structure.relations import onnx_and_lightgbm


def test_the_error_says_what_to_install(monkeypatch):
    def import_module(name):
        if name == "lightgbm":
            raise OSError("Library not loaded: @rpath/libomp.dylib")

    monkeypatch.setattr(onnx_and_lightgbm, "import_module", import_module)
    with pytest.raises(InputError, match="brew install libomp"):
        onnx_and_lightgbm.load_lightgbm()
