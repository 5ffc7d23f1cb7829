"""Bob's side of `prepare`, `refresh` and `link`."""

import copy
import logging
from dataclasses import replace

import numpy as np

from scfe_bob.policy.enforcement import PolicyGate
from scfe_bob.policy.opt_outs import withheld_from
from scfe_core.config.sections.study_and_policy import Preparation
from scfe_core.errors import RefusalError
from scfe_core.limits import MIN_TRAINING_ROWS
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.data.drift.gross_shifts import describe_ignored
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.families.family_by_name import family_named
from scfe_joint.jobs import training_and_refresh as job
from scfe_joint.jobs.alignment import AlignmentInputs, Matching, check_matching, count_links, read_inputs
from scfe_joint.model.monotonicity_rules import kept_effects, why_unoriented
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.training_step_types import STEPS
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import Prepare, Refresh, Resume

log = logging.getLogger(__name__)


def prepare(party: Party, gate: PolicyGate, request: Prepare) -> None:
    log.info("request %s proposes the study %s", gate.request, request.preparation.model_dump_json())
    gate.check_study(request.preparation)
    job.prepare(party, request, _Bob(party, gate, request))


class _Bob(job.PrepareRole):
    def __init__(self, party: Party, gate: PolicyGate, request: Prepare) -> None:
        self._party, self._gate, self._request = party, gate, request
        self.own, family = _read_inputs(party, gate), family_named(request.preparation.model)
        self._effects = kept_effects(party.config, self.own.table, is_supported=family.keeps_effects)

    def accept_study(self) -> Resume:
        party, gate, request, own = self._party, self._gate, self._request, self.own
        inputs = own.digest(party.config, request.preparation, self._effects)
        kept = _steps_to_keep(party, request, inputs)
        gate.model = request.new_model if kept is None else request.old_model
        model = self._model = Model(party.state, gate.model or request.new_model)
        if kept is None and model.exists:
            raise RefusalError("a model with the new ID exists already")
        if kept == len(STEPS):
            model.verify()
        else:
            gate.charge_alignment(_describe_study(request.preparation))
            if kept is None:
                Model.create(party.state, model.id, inputs)
            model.keep_steps(kept or 0)
        if kept:
            gate.check_training(model.setup)
        opens_scores = "generate" in STEPS[kept or 0 :] and _charge_scores(gate)
        return Resume(finished_steps=kept, opens_scores=opens_scores, min_overlap=gate.policy.min_overlap)

    def open_model(self, resume: Resume) -> Model:
        return self._model

    def accept_rows(self, rows: list[int], training: Ints, held_out: Ints) -> tuple[None, Floats]:
        self._gate.check_overlap(len(rows))
        if len(training) < MIN_TRAINING_ROWS:
            raise RefusalError("too few people are in both tables")
        return None, np.empty(0)

    def accept_setup(self, setup: Setup, *, is_oriented: bool) -> None:
        if self._effects and not is_oriented:
            cause, remedy = why_unoriented(setup.outcome.width)
            raise RefusalError(f"at Bob, {cause}", remedy)
        self._gate.check_training(setup)


def _charge_scores(gate: PolicyGate) -> bool:
    """Scores can single a person out, so they cost a validation. Without one, training goes on unscored."""
    if not gate.policy.allow_validation:
        return False
    validation = copy.copy(gate)
    validation.action = "validate"
    try:
        validation.charge_validation("the scores of `prepare`")
    except RefusalError:
        return False
    return True


def refresh(party: Party, gate: PolicyGate, model: Model, request: Refresh) -> None:
    def accept(shift: str | None) -> None:
        if shift:
            log.warning("%s", shift)  # which column, and how, is more than Alice needs
        if shift and not gate.policy.accept_shift:
            raise RefusalError(
                "Bob's table has shifted grossly, and his log says how",
                "he corrects it or sets `accept_shift`; or run `prepare` for a new model",
            )

    if ignored := describe_ignored(party.config.columns, model):
        raise RefusalError(f"at Bob, {ignored}", "run `prepare` for a model that does without")
    own = _read_inputs(party, gate, model)
    gate.charge_alignment()
    job.refresh(party, request, model, own, accept, gate.check_overlap)


def link(party: Party, gate: PolicyGate) -> None:
    own = _read_inputs(party, gate)
    gate.charge_alignment()
    count_links(party, own)


def _read_inputs(party: Party, gate: PolicyGate, model: Model | None = None) -> AlignmentInputs:
    own = read_inputs(party.config, gate.policy.max_peer_rows, model)
    check_matching(party.peer.receive(Matching), Matching.of(own))
    # The table comes without the erased, but a list of matched IDs may still name them.
    erased = ErasedPeople(party.config).among(own.matched or ())
    return replace(
        own, withheld=erased | withheld_from(gate.policy, party.config.data, own.table.ids, own.matched)
    )


def _describe_study(preparation: Preparation) -> str:
    """For the ledger: the protection, and whatever else is not the default."""
    rest = preparation.model_dump_json(exclude_defaults=True, exclude={"protection"})
    return preparation.protection if rest == "{}" else f"{preparation.protection} {rest}"


def _steps_to_keep(party: Party, request: Prepare, inputs: str) -> int | None:
    if request.old_model is None:
        return None
    old = Model(party.state, request.old_model)
    if not old.exists or old.manifest.inputs != inputs:
        return None
    if request.finished_steps == len(STEPS) > old.finished_steps:
        return None  # Alice's half is complete, and redoing a step would spoil it
    if old.is_complete and request.finished_steps < len(STEPS) - 1:
        return None  # and so is his: only the last step, which changes no answer, may be redone
    return min(request.finished_steps, old.finished_steps)
