"""A site's privacy account. Every release of every run is in one ledger before it is sent."""

from collections import defaultdict
from pathlib import Path

from pydantic import ValidationError

from scfe_core.errors import RefusalError, StateError
from scfe_core.state.folder import StateFolder
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.state.records_database import Records
from scfe_sites.config import Plan, SitePolicy
from scfe_sites.training.differential_privacy.accounting import Charge, epsilon_of


class Account:
    """Reads the ledger once, so only one account of a site may release at a time."""

    def __init__(self, state: Path, policy: SitePolicy) -> None:
        self._ledger, self._policy = Ledger(Records(StateFolder(state, "site"))), policy
        self.runs: dict[str, list[Charge | None]] = defaultdict(list)
        """The charge of each release, by the run's model ID. It is None for a release without privacy."""
        try:
            for entry in self._ledger.entries():
                if entry.outcome == "released":
                    charge = Charge.model_validate_json(entry.detail) if entry.detail else None
                    self.runs[entry.model or ""].append(charge)
        except ValidationError:
            raise StateError(f"the ledger in {state} is damaged", "restore it from a backup") from None

    def _releases(self, model: str | None) -> list[Charge | None]:
        """Of one run, or of all."""
        return [charge for run, charges in self.runs.items() if model in (None, run) for charge in charges]

    def _charges(self, model: str | None = None) -> list[Charge]:
        return [charge for charge in self._releases(model) if charge]

    def spent(self, model: str | None = None) -> float | None:
        """The epsilon of one run, or of all. None if something was released without privacy."""
        return epsilon_of(self._charges(model), self._policy.delta) if all(self._releases(model)) else None

    def noisy_rows(self, model: str) -> int | None:
        """The row count that this run has released, if it has."""
        return next((charge.noisy_rows for charge in self._charges(model) if charge.noisy_rows), None)

    def admit(self, model: str, planned: list[Charge] | None) -> None:
        """Refuses a run unless all of it fits, so that no epsilon goes on a run that cannot finish."""
        if planned is not None:
            others = [charge for run in self.runs if run != model for charge in self._charges(run)]
            self._check(others + planned)
        elif not self._policy.allow_non_private:
            raise RefusalError("its policy requires an epsilon", "set plan.epsilon")

    def spend(self, peer: str, model: str, plan: Plan, action: str, charge: Charge | None) -> float | None:
        """Records a release that is about to be sent, and returns what the run has cost with it."""
        spent = None
        if charge and plan.epsilon:
            self._check([*self._charges(), charge])
            spent = epsilon_of([*self._charges(model), charge], plan.delta)
            if spent > plan.epsilon:
                raise RefusalError("this run has used up the epsilon of its plan")
        else:
            self.admit(model, None)
        detail = charge and charge.model_dump_json(exclude_none=True)
        self._ledger.append([Entry(peer=peer, action=action, model=model, detail=detail)])
        self.runs[model].append(charge)
        return spent

    def _check(self, charges: list[Charge]) -> None:
        limit, delta = self._policy.max_epsilon, self._policy.delta
        if (total := epsilon_of(charges, delta)) > limit:
            raise RefusalError(
                f"this would take it from epsilon {epsilon_of(self._charges(), delta):.3g} to {total:.3g} "
                f"at delta {delta:g}, and its policy allows {limit:g}"
            )
