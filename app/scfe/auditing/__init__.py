"""`scfe audit`: what a curious party learns in a prepared rehearsal. docs/audit.md has the method."""

from pathlib import Path

from scfe.rehearsal import Rehearsal
from scfe_core.config.loading import load_config
from scfe_core.config.parties import BobConfig
from scfe_core.config.sections.study import Policy
from scfe_joint.report.html_pages import check_report_path
from scfe_joint.report.terminal import show_json


def run_audit(folder: Path, *, as_json: bool, report: Path | None, policy: str | None = None) -> None:
    """`policy` is `default`, or the path of a config of Bob's, of which only the policy is read."""
    rehearsal, page = Rehearsal(folder), report or folder / "audit.html"
    check_report_path(page)
    chosen = (
        None
        if policy is None
        else Policy()
        if policy == "default"
        else load_config(Path(policy), BobConfig).policy
    )
    from scfe.auditing.reporting.tables import show_audit, write_report
    from scfe.auditing.run import audit

    result = audit(rehearsal, chosen)
    (show_json if as_json else show_audit)(result)
    write_report(result, page)
