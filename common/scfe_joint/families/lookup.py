"""Finds a model family by its name in `study.model`: it is the class `Name` in `name/family.py`."""

from importlib import import_module

from scfe_core.config.sections.study import ModelKind
from scfe_joint.families.interface import Family
from scfe_joint.model.metadata import Setup


def family_named(name: ModelKind) -> type[Family]:
    family: type[Family] = getattr(import_module(f"scfe_joint.families.{name}.family"), name.capitalize())
    return family


def family_of(setup: Setup) -> Family:
    return family_named(setup.preparation.model)(setup)
