"""How long steps are named on the terminal."""

from contextlib import AbstractContextManager

from scfe_core.cli.console import progress
from scfe_core.type_aliases import Tick

_TITLES = {
    "align": "Aligning the IDs",
    "train": "Training the model",
    "synthesise": "Synthesising Alice's columns",
    "generate": "Generating Bob's columns",
    "score": "Scoring the synthetic rows",
    "validate": "Validating",
    "reasons": "Counting the reasons",
    "letters": "Writing sample letters",
    "curves": "Tracing the effect curves",
}


def show_step(step: str) -> AbstractContextManager[Tick]:
    return progress(_TITLES[step])
