"""Alice's side of `prepare`."""

import logging
from collections.abc import Callable

import numpy as np

from scfe_alice.goal.decision_rule import check_decision
from scfe_alice.training.synthesis.synthesizers import check_synthesizer, synthesize
from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import InputError
from scfe_core.limits import MIN_TRAINING_ROWS
from scfe_core.state.folder import StateFolder
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.data.own_table import read_matched_ids, read_own_table
from scfe_joint.families.common.shares.ensemble_training import MAX_TOP_ROWS
from scfe_joint.families.family_by_name import family_named
from scfe_joint.jobs import training_and_refresh as job
from scfe_joint.jobs.alignment import AlignmentInputs, Matching, read_identifiers
from scfe_joint.model.monotonicity_rules import kept_effects, oriented, why_unoriented
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import new_model_id, stored_models
from scfe_joint.model.storage.stored_rows import new_alignment_id
from scfe_joint.model.storage.table_change_detection import stamp_of
from scfe_joint.model.storage.training_step_types import STEPS
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import Prepare, Resume
from scfe_joint.training import train_model_and_generator
from scfe_joint.training.draw_bobs_columns import rows_with_outcomes

log = logging.getLogger(__name__)


class PrepareJob(job.PrepareRole):
    """Making it reads and checks all that Alice can before she calls anyone."""

    def __init__(self, config: AliceConfig, state: StateFolder, *, is_fresh: bool) -> None:
        preparation = config.study.preparation
        check_synthesizer(preparation.synthesizer)
        if config.device == "cuda":
            from scfe_core.torch_setup import torch_device

            torch_device(config.device)
        stamp = stamp_of(config.data)
        loaded, matched = read_own_table(config), read_matched_ids(config)
        if loaded.target is None:
            raise InputError("`data.target` must name the outcome column")
        check_decision(config.decision, loaded.target)
        target, is_oriented = oriented(config, loaded.target)
        family, classes = family_named(preparation.model), len(target.fields[0].labels)
        if classes > family.most_classes:
            raise InputError(
                f"a `{preparation.model}` model predicts a number or at most {family.most_classes} classes, "
                f"and `{target.names[0]}` has {classes}",
                "use `study.model: wide`, or give the outcome `type: integer` if it is a count",
            )
        effects = kept_effects(config, loaded.table, is_supported=family.keeps_effects)
        if effects and not is_oriented:
            raise InputError(*why_unoriented(classes))
        own = AlignmentInputs(stamp, loaded.table, read_identifiers(config), matched, config.max_peer_rows)
        inputs = own.digest(config, preparation, effects, target)
        models = [] if is_fresh else reversed(stored_models(state))
        old = next((model for model in models if model.manifest.inputs == inputs), None)
        if old and old.is_complete:
            old.verify()
        self.request = Prepare(
            preparation=preparation,
            new_model=new_model_id(state),
            old_model=old.id if old else None,
            finished_steps=old.finished_steps if old else 0,
            alignment=new_alignment_id(),
        )
        self.own, self.is_oriented, self.table_warnings = own, is_oriented, loaded.warnings
        self._target, self._digest = target, inputs
        self._min_overlap = self._with_outcome = 0

    def run(self, party: Party, record: Callable[[Model], None]) -> tuple[Model, dict[str, float]]:
        """The model, and the seconds of each step that had to run. `record` writes the ledger's entry."""
        self._party, self._record = party, record
        party.peer.send(Matching.of(self.own))
        model, seconds = job.prepare(party, self.request, self)
        for warning in model.warnings:
            log.warning("%s", warning)
        return model, seconds

    def open_model(self, resume: Resume) -> Model:
        party, request, kept = self._party, self.request, resume.finished_steps
        self._min_overlap = resume.min_overlap
        if kept is None:
            model = Model.create(party.state, request.new_model, self._digest)
        elif (
            request.old_model is None
            or kept > request.finished_steps
            or kept < len(STEPS) == request.finished_steps
        ):
            raise party.peer.fault("proposed to resume at the wrong step")
        else:
            model = Model(party.state, request.old_model)
            model.keep_steps(kept)
        if kept:
            log.info(
                "the data and the study are unchanged, so these steps are kept: %s", ", ".join(STEPS[:kept])
            )
        if kept != len(STEPS):
            self._record(model)
        return model

    def accept_rows(self, rows: list[int], training: Ints, held_out: Ints) -> tuple[Outcome, Floats]:
        target = self._target
        outcomes = target.values[rows, 0]
        has_outcome = ~np.isnan(outcomes)
        self._with_outcome = int(has_outcome.sum())
        if has_outcome[training[:MAX_TOP_ROWS]].sum() < MIN_TRAINING_ROWS or has_outcome[held_out].sum() < 2:
            raise InputError(
                f"too little overlap: only {self._with_outcome:,} people are in both tables "
                "and have an outcome",
                f"training needs {MIN_TRAINING_ROWS}, beside the fifth that is held out",
            )
        return Outcome.fit(target.fields[0], outcomes[training[has_outcome[training]]]), outcomes

    def accept_setup(self, setup: Setup, *, is_oriented: bool) -> None:
        if self._with_outcome < self._min_overlap:
            raise InputError(
                f"too little overlap: {self._with_outcome:,} people in both tables have an outcome, "
                f"and Bob's `min_overlap` is {self._min_overlap:,}"
            )
        own_names = {fold(column.name) for column in (*setup.alice, setup.outcome)}
        if clashes := [f"`{column.name}`" for column in setup.bob if fold(column.name) in own_names]:
            raise InputError(
                f"the column names clash: both parties have {', '.join(clashes)}",
                "one of them must rename it, or give it `type: ignore`",
            )

    def synthesise(self, model: Model, tick: Tick) -> dict[str, Floats]:
        party, preparation = self._party, model.setup.preparation
        values = synthesize(
            model.synthetic_schema,
            rows_with_outcomes(party.state, model)[model.rows.training],
            model.setup.synthetic_rows,
            method=preparation.synthesizer,
            epochs=preparation.synthesizer_epochs,
            device=party.config.device,
            rng=party.state.rng("synthesis", *train_model_and_generator.draw_context(model)),
            tick=tick,
        )
        return {"values": values}
