"""Every computation on shares that the helper takes part in. Each feature keeps its own in `shares/`.

Those modules, the core and the cryptography are all that the helper runs. They need no more than NumPy.
"""

import importlib
import inspect
from pathlib import Path

from scfe_mpc.computation_task import Task

_PACKAGE = Path(__file__).parents[1]


def all_tasks() -> list[type[Task]]:
    files = sorted(own.relative_to(_PACKAGE.parent) for own in _PACKAGE.glob("**/shares/[a-z]*.py"))
    modules = [importlib.import_module(".".join(file.with_suffix("").parts)) for file in files]
    return [
        kind
        for module in modules
        for _, kind in inspect.getmembers(module, inspect.isclass)
        if issubclass(kind, Task) and kind.__module__ == module.__name__
    ]
