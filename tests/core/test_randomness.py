"""The source of secrets, and the tests' own replacement for it."""

import re
import subprocess
import sys
from pathlib import Path

from scfe_core.randomness import random_bits
from scfe_core.state.folder import StateFolder
from scfe_joint.model.storage.registry import new_model_id

ROOT = Path(__file__).parents[2]


def test_no_other_module_draws_from_the_os():
    draws = re.compile(r"^(import|from) secrets\b|os\.urandom|SystemRandom|default_rng\(\)", re.MULTILINE)
    sources = [*ROOT.glob("[a-z]*/scfe*/**/*.py")]
    assert [file.name for file in sources if draws.search(file.read_text())] == ["randomness.py"]


def test_random_bits_fill_their_range():
    assert {random_bits(3, "test") for _ in range(500)} == set(range(8))


def test_a_rehearsal_has_the_same_secret_and_model_here_and_in_a_program(tmp_path):
    code = (
        "import sys, pathlib; from scfe_core.state.folder import StateFolder;"
        "print(StateFolder(pathlib.Path(sys.argv[1]), 'bob').key('test').hex())"
    )
    folder = tmp_path / "there/bob-state"
    there = subprocess.run([sys.executable, "-c", code, folder], capture_output=True, text=True, timeout=60)
    here = StateFolder(tmp_path / "here/bob-state", "bob")
    assert (
        there.stdout.strip() == here.key("test").hex() != StateFolder(tmp_path / "x", "bob").key("test").hex()
    )
    assert new_model_id(here) == "5eeded5eeded"
