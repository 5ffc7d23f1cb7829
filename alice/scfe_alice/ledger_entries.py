"""Alice's ledger entries for one request."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from scfe_core.errors import PeerRefusedError
from scfe_core.state.ledger import Entry, Ledger
from scfe_joint.result_types import Prediction

_TOLD = {"prediction", "probabilities", "decision", "goal_met", "live", "rows_as_of", "fell_back", "reasons"}


@dataclass(frozen=True)
class LedgerEntries:
    ledger: Ledger
    peer: str
    action: str
    model: str | None
    detail: str | None = None

    def done(self) -> None:
        self.ledger.append([self._entry()])

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """For a job that Alice has begun to send before she hears whether Bob allows it."""
        self.done()
        try:
            yield
        except PeerRefusedError as refusal:
            self.ledger.append([self.refused(None, refusal.message)])
            raise

    def told(self, prediction: Prediction, name: str | None = None, consent: str | None = None) -> Entry:
        """`name` is the answer's, and `consent` names the consent that paid for it."""
        told = prediction.model_dump(mode="json", include=_TOLD, exclude_none=True)
        return self._entry(id=prediction.id, request=name, told=told, detail=consent or self.detail)

    def refused(self, person: str | None, cause: str, name: str | None = None) -> Entry:
        return self._entry(id=person, request=name, outcome="refused", detail=cause)

    def _entry(self, **fields: Any) -> Entry:
        common = {"peer": self.peer, "action": self.action, "model": self.model, "detail": self.detail}
        return Entry(**common | fields)
