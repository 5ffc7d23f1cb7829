"""The helper runs little enough for a notary to inspect it."""

import subprocess
import sys

from scfe_helper.server import ANNOUNCEMENTS
from scfe_joint.families.deep.shares.split_net_training import Training
from scfe_joint.families.wide.shares.top_model_training import TopTraining


def test_it_imports_no_library_for_tables_or_learning_and_nothing_joint_but_the_tasks():
    script = "import sys, scfe_helper.cli, scfe_helper.server; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=True
    )
    modules = set(done.stdout.split())
    assert not modules & {"torch", "pandas", "sklearn", "scipy", "lightgbm", "pyarrow"}
    joint = {name for name in modules if name.startswith("scfe_joint.") and ".shares" not in name}
    packages = {name for name in joint if any(other.startswith(f"{name}.") for other in modules)}
    assert joint - packages == {"scfe_joint.protocol.control_messages", "scfe_joint.protocol.task_registry"}


def test_it_finds_each_task_once():
    assert {Training, TopTraining} < set(ANNOUNCEMENTS)
    assert len({kind.__name__ for kind in ANNOUNCEMENTS}) == len(ANNOUNCEMENTS)
