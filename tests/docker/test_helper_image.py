"""The helper's image has every library that the helper imports, and no heavy one."""

import json
import re
import subprocess
import sys
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
_AS_IN_THE_IMAGE = """
import json, sys
sys.modules.update(dict.fromkeys(json.loads(sys.argv[1])))  # importing any of these now fails

import scfe_helper.server, scfe_mpc.ranking.mpyc_program, scfe_mpc.ranking.mpyc_worker
from scfe_helper.cli import app

for line in sys.argv[2:]:
    app(line.split(), standalone_mode=False)
"""


def with_dependencies(names):
    found = set(map(canonicalize_name, names))
    for name in names:
        needed = map(Requirement, requires(name) or [])
        found |= with_dependencies([own.name for own in needed if not own.marker or own.marker.evaluate()])
    return found


def libraries():
    lines = (ROOT / "docker" / "helper-requirements.txt").read_text().splitlines()
    return with_dependencies([line for line in lines if not line.startswith("#")])


def test_it_has_no_heavy_library():
    assert libraries().isdisjoint({"torch", "pandas", "scikit-learn", "scipy", "lightgbm", "pyarrow"})


def test_the_helper_needs_nothing_that_it_lacks(tmp_path):
    installed, copied = libraries(), re.findall(r"\$packages/(\w+) ", (ROOT / "Dockerfile").read_text())
    absent = [
        name
        for name, of in packages_distributions().items()
        if installed.isdisjoint(map(canonicalize_name, of))
    ]
    absent += [marker.parent.name for marker in ROOT.glob("*/scfe*/py.typed")]
    absent = sorted(set(absent) - set(copied) - sys.stdlib_module_names)
    assert {"torch", "pandas", "scfe_alice"} <= set(absent)
    commands = ["init node --address 127.0.0.1:7002", "check node/helper.yaml --offline"]
    line = [sys.executable, "-c", _AS_IN_THE_IMAGE, json.dumps(absent), *commands]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "alice" in done.stdout
