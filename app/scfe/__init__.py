"""Secure counterfactual explanations. The names listed here are the whole public API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scfe.data_rights import access as access
    from scfe.data_rights import erase as erase
    from scfe.data_rights import issue_consent as issue_consent
    from scfe.data_rights import withdraw_consent as withdraw_consent
    from scfe.notice_api import open_notice as open_notice
    from scfe.notice_api import open_report as open_report
    from scfe.notice_api import person_code as person_code
    from scfe.notice_api import write_viewer as write_viewer
    from scfe.rehearsal import Rehearsal as Rehearsal
    from scfe_alice.client import Alice as Alice
    from scfe_alice.model_report.report_types import ModelReport as ModelReport
    from scfe_alice.training.count_matches import Linked as Linked
    from scfe_alice.validation.result_types import IssuedReport as IssuedReport
    from scfe_alice.validation.result_types import Validation as Validation
    from scfe_bob.consent.token_store import Consent as Consent
    from scfe_core.errors import InputError as InputError
    from scfe_core.errors import PeerError as PeerError
    from scfe_core.errors import ScfeError as ScfeError
    from scfe_core.errors import StateError as StateError
    from scfe_core.errors import TrainingError as TrainingError
    from scfe_joint.governance.erasure import Erasure as Erasure
    from scfe_joint.governance.subject_access import Holdings as Holdings
    from scfe_joint.notice.result_types import IssuedNotice as IssuedNotice
    from scfe_joint.notice.result_types import Notice as Notice
    from scfe_joint.result_types import Attribution as Attribution
    from scfe_joint.result_types import Change as Change
    from scfe_joint.result_types import Counterfactual as Counterfactual
    from scfe_joint.result_types import Explanation as Explanation
    from scfe_joint.result_types import Prediction as Prediction
    from scfe_joint.result_types import Prepared as Prepared
    from scfe_joint.result_types import Refreshed as Refreshed
    from scfe_joint.result_types import StoredModel as StoredModel
    from scfe_joint.result_types import Unanswered as Unanswered

_NAMES = {
    "scfe_alice.client": "Alice",
    "scfe_core.errors": "InputError PeerError ScfeError StateError TrainingError",
    "scfe_joint.result_types": "Attribution Change Counterfactual Explanation Prediction Prepared Refreshed "
    "StoredModel Unanswered",
    "scfe_joint.notice.result_types": "IssuedNotice Notice",
    "scfe_alice.training.count_matches": "Linked",
    "scfe_alice.validation.result_types": "IssuedReport Validation",
    "scfe_alice.model_report.report_types": "ModelReport",
    "scfe_joint.governance.erasure": "Erasure",
    "scfe_joint.governance.subject_access": "Holdings",
    "scfe.data_rights": "access erase issue_consent withdraw_consent",
    "scfe_bob.consent.token_store": "Consent",
    "scfe.notice_api": "open_notice open_report person_code write_viewer",
    "scfe.rehearsal": "Rehearsal",
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the `scfe` command starts at once."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'scfe' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
