"""Finds a model family by its name in `study.model`: it is the class `Name` in `name/family.py`."""

from importlib import import_module

from scfe_core.config.model_families import ModelKind
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.interface import Family
from scfe_joint.model.predictor_interfaces import Examples, Scorer
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party


def family_named(name: ModelKind) -> type[Family]:
    family: type[Family] = getattr(import_module(f"scfe_joint.families.{name}.family"), name.capitalize())
    return family


def family_of(setup: Setup) -> Family:
    return family_named(setup.preparation.model)(setup)


def predictor_of(party: Party, model: Model) -> Scorer:
    return family_of(model.setup).predictor({party.side: model.parts}, party.engine, party.peer)


def model_outputs(party: Party, model: Model, values: Floats, tick: Tick = lambda _: None) -> Ints:
    """Shares of the trained model's outputs, for rows of which this party gives its own columns."""
    return predictor_of(party, model).predict(Examples(values, model.schema.encode), tick)
