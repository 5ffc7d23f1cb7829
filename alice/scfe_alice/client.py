"""Alice's node. She only dials out, once for each job."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from scfe_alice.connection import Connect, Connector
from scfe_alice.ledger_entries import LedgerEntries
from scfe_alice.progress_labels import show_step
from scfe_alice.query.alice_steps import QueryJob
from scfe_alice.query.batch.record_results import Batch
from scfe_alice.query.fall_back.predictions import FallBack
from scfe_alice.query.psi_lookup_cache import DirectoryCopy
from scfe_alice.query.request_arguments import Constraints, Ids, Request, RequestOptions, checked
from scfe_alice.query.requested_people import request_rows
from scfe_alice.query.results.result_builders import Meter
from scfe_alice.training import model_summaries
from scfe_alice.validation.result_types import IssuedReport, Validation
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig
from scfe_core.config.sections.study_and_policy import Candidates, Protection
from scfe_core.errors import InputError, StateError
from scfe_core.state.ledger import Ledger
from scfe_core.state.records_database import Records
from scfe_core.wire.socket_channel import Observer
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.data.live_table import LiveTable
from scfe_joint.governance.erasure import run_maintenance
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import current_model_id, make_current, named_model, open_model
from scfe_joint.notice.result_types import IssuedNotice
from scfe_joint.protocol import messages
from scfe_joint.protocol.job_context import PLAIN_WARNING, Party, Reporter, silently
from scfe_joint.protocol.messages import Remove, Saved
from scfe_joint.result_types import Attribution, Explanation, Prediction, Prepared, Refreshed, StoredModel

if TYPE_CHECKING:
    from scfe_alice.training.count_matches import Linked

_PROMOTION = "promotion"
"""The lock that keeps a model from becoming current while it is being removed."""
_MAINTENANCE_SECONDS = 3600
_NOT_PROMOTED = (
    "the model was not promoted, since it is no better than a guess; to use it all the same, run "
    '`scfe-alice promote CONFIG %(model)s`, or in Python `alice.promote("%(model)s")`'
)

log = logging.getLogger(__name__)


class Alice:
    """Drives the real protocol from Alice's config. Bob's node must be running, and any helper's.

    Use it in a `with` block, or call `close`, to end the ranking worker that it keeps warm. Several threads
    may ask at once. `predict`, `explain` and `notice` also take the keyword arguments of `RequestOptions`:
    `consents`, `model`, `live`, `values`, `each`, `unanswered` and `repeats`.

    Args:
        config: The path of her config.
        progress: Whether to show progress bars, or a function that shows them.
        observer: Called with every frame that she receives.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | AliceConfig,
        *,
        progress: bool | Reporter = True,
        observer: Observer | None = None,
    ) -> None:
        self.config = config if isinstance(config, AliceConfig) else load_config(Path(config), AliceConfig)
        reporter = progress if callable(progress) else show_step if progress else silently
        self._records = Records.of(self.config)
        self._state = self._records.state
        self._connector = Connector(self.config, self._state, reporter, observer)
        self._live_table, self._directory = LiveTable(self.config), DirectoryCopy(self._state)
        self._loaded: tuple[Model, int] | None = None
        self._maintenance_due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connector.close()

    def keep_warm(self) -> bool:
        """From now on, keeps the next request's links open. Returns whether the peers stand by yet."""
        self._run_maintenance()
        self._connector.keep_warm()
        return self._connector.is_warm

    def link(self) -> "Linked":
        """Counts the people whom both hold, by key. It costs one of Bob's `max_prepares`."""
        from scfe_alice.training.count_matches import link

        return link(self.config, self._recorded("link"))

    def prepare(self, *, fresh: bool = False, promote: bool = True) -> Prepared:
        """Aligns, trains, and makes the synthetic rows. Finished steps are kept, unless `fresh`.

        With `promote`, the model becomes the current one, unless it is no better than a guess. To use such a
        model all the same, pass its name to the method `promote`.
        """
        from scfe_alice.training.training_job import PrepareJob

        meter = Meter()
        with self._records.models_lock():
            job = PrepareJob(self.config, self._state, is_fresh=fresh)
            with self._job(job.request, self.config.study.protection, len(job.own.table.ids)) as party:
                model, steps = job.run(party, lambda own: self._entries("prepare", own).done())
                cost = meter.lap(party.peer)
            if promote and model.trained.beats_guess is False:
                log.warning(_NOT_PROMOTED, {"model": model.id})
            elif promote:
                make_current(self._records, model)
        return model_summaries.prepared(model, steps, cost, job.table_warnings)

    def refresh(self, *, model: str | None = None, accept_shift: bool = False) -> Refreshed:
        """Reads and aligns both tables again, and keeps the model, so that new people can be explained.

        A column of Alice's that is newly all blank, or in other units, is refused unless `accept_shift`.
        """
        from scfe_alice.training.refresh import refresh

        with self._records.models_lock():
            stored = self._model(model)
            return refresh(self.config, stored, self._recorded("refresh", stored), accept_shift=accept_shift)

    def predict(
        self, ids: Ids, *, fall_back: bool = False, **options: Unpack[RequestOptions]
    ) -> list[Prediction]:
        """The decision for each person, and the prediction if Bob releases it.

        Args:
            ids: One ID, or several.
            fall_back: Use Alice's columns alone for whomever Bob does not answer about, or if he is down.
        """
        return self.answer(Request("predict", ids, fall_back=fall_back, **options))

    def explain(
        self,
        ids: Ids,
        goal: str | None = None,
        *,
        k: int = 10,
        max_changes: int | None = None,
        candidates: Candidates | None = None,
        constraints: Constraints | None = None,
        **options: Unpack[RequestOptions],
    ) -> list[Explanation]:
        """Counterfactuals that are open to Alice, for each person. Bob's policy must allow that.

        Args:
            ids: One ID, or several.
            goal: Such as `+10%..+15%`, `120..` or `repaid:0.75..`. By default, the one under `decision`.
            k: How many options to look for.
            max_changes: The most changes in one option. By default as in the config.
            candidates: `sparse` changes the person a little, and `pool` offers whole synthetic rows.
            constraints: Tightens Alice's own for this request, and is written as `columns` is in her config.
        """
        search: dict[str, Any] = {"k": k, "max_changes": max_changes, "constraints": constraints}
        return self.answer(Request("explain", ids, goal=goal, candidates=candidates, **search, **options))

    def notice(
        self,
        ids: Ids,
        goal: str | None = None,
        *,
        out: str | os.PathLike[str],
        print_to: str | os.PathLike[str] | None = None,
        fall_back: bool = False,
        k: int = 10,
        max_changes: int | None = None,
        constraints: Constraints | None = None,
        **options: Unpack[RequestOptions],
    ) -> list[IssuedNotice]:
        """Writes each person's reasons and options to a file in the folder `out`. It opens only with the
        code that Bob gives them. The arguments that are not listed here are those of `explain`.

        Args:
            print_to: A folder for letters to post, which name the reasons. Bob must release those.
            fall_back: Write from Alice's columns alone for whomever Bob does not answer about, or if he is
                down. Such a result has the `code` that opens its file.
        """
        search: dict[str, Any] = {"k": k, "max_changes": max_changes, "constraints": constraints}
        search |= {"fall_back": fall_back, "print_to": print_to and Path(print_to)}
        return self.answer(Request("notice", ids, goal=goal, out=Path(out), **search, **options))

    def attribute(
        self,
        ids: Ids,
        *,
        of_class: str | None = None,
        model: str | None = None,
        each: Callable[[Attribution], object] | None = None,
    ) -> list[Attribution]:
        """Shapley values of Alice's columns, and the sum of Bob's, for `of_class` or the predicted class."""
        return self.answer(Request("attribute", ids, model=model, each=each, of_class=of_class))

    def answer(self, request: Request) -> list[Any]:
        """Answers any request about people. The four methods above, the commands and the service call it."""
        if request.action == "explain":
            self._connector.backend.warm()
        self._run_maintenance()
        config, model = self.config, self._model(request.model)
        model.load_for_queries()
        rows = request_rows(config, self._live_table, model, request)
        fall_back = FallBack(config, request, rows, self._live_table) if request.fall_back else None
        detail = f"reveal: {config.reveal}" if request.action == "explain" else None
        entries = self._entries(request.action, model, detail)
        batch = Batch(request, rows, self._records, ErasedPeople(config), entries, fall_back)
        job = QueryJob(config, batch, self._directory)
        with batch.running():
            job.run(partial(self._job, protection=model.setup.preparation.protection))
        return batch.answers

    def validate(
        self,
        *,
        by: str | None = None,
        against: str | None = None,
        newer: bool = False,
        model: str | None = None,
    ) -> Validation:
        """Scores the model beside Alice's own, on the held-out people, or on `newer` ones with an outcome.

        `by` names a column of her table, which need not be in the model. `against` names one that holds a
        score that she has already, over which the gain is then measured too.
        """
        from scfe_alice.validation.validate import ValidationInputs

        meter, stored = Meter(), self._model(model)
        inputs = ValidationInputs.of(self.config, stored, by, against, on_newer=newer)
        return inputs.run(self._recorded("validate", stored, by), meter)

    def inspect(
        self,
        out: str | os.PathLike[str],
        *,
        by: str | None = None,
        against: str | None = None,
        newer: bool = False,
        purpose: str | None = None,
        model: str | None = None,
    ) -> IssuedReport:
        """Writes a sealed model report to `out`. It opens only with the code that Bob gives the validator.

        `purpose` says in the report what the model is for. The other arguments are those of `validate`.
        """
        from scfe_alice.model_report.write_report import write_report
        from scfe_alice.validation.validate import ValidationInputs

        stored = self._model(model)
        inputs = ValidationInputs.of(self.config, stored, by, against, on_newer=newer)
        return write_report(self.config, inputs, Path(out), purpose, self._recorded("inspect", stored, by))

    def synthetic(self, out: str | os.PathLike[str], *, model: str | None = None) -> int:
        """Writes the synthetic rows, with Bob's columns, to the CSV file `out`. Returns their number."""
        from scfe_alice.training.synthesis.export import export_synthetic
        from scfe_joint.report.csv_export import check_csv_path

        stored = self._model(model)
        check_csv_path(Path(out), self.config.data.path)
        return export_synthetic(stored, Path(out), self._recorded("synthetic", stored))

    def models(self) -> list[StoredModel]:
        """The complete ones, oldest first."""
        return model_summaries.listed(self._records)

    def promote(self, model: str | None = None) -> StoredModel:
        """Makes a model the current one. Without `model`, goes back to the one that was current before."""
        with self._records.lock(_PROMOTION):
            model = model or current_model_id(self._records, "previous")
            if model is None:
                raise StateError("no other model was current before this one")
            stored = open_model(self._records, model)
            stored.verify()
            with self._records.writing():
                replace(self._entries("promote", stored), peer="nobody").done()
                make_current(self._records, stored)
        return model_summaries.described(stored, stored.id)

    def remove(self, models: str | Sequence[str], *, at_bob: bool = True) -> None:
        """Deletes models for good, with their rows: first at Bob, and then here."""
        with self._records.models_lock(), self._records.lock(_PROMOTION):
            names = tuple(dict.fromkeys([models] if isinstance(models, str) else models))
            stored = [named_model(self._state, name) for name in names]
            if current_model_id(self._records) in names:
                raise InputError("the current model cannot be removed", "`promote` another one first")
            if at_bob:
                with self._job(checked(Remove, {"models": names}, "the request")) as party:
                    party.peer.receive(Saved)
            for own in stored:
                self._entries("remove", own).done()
                own.remove()

    def _model(self, model_id: str | None) -> Model:
        model = open_model(self._records, model_id)
        loaded = self._loaded  # read once, since another thread may want another model
        if not loaded or (loaded[0].id, loaded[1]) != (model.id, model.revision):
            self._loaded = loaded = model, model.revision
        return loaded[0]

    def _run_maintenance(self) -> None:
        if time.time() > self._maintenance_due:
            self._maintenance_due = time.time() + _MAINTENANCE_SECONDS
            run_maintenance(self.config)

    def _job(
        self, request: messages.JobRequest, protection: Protection = "sealed", rows: int | None = None
    ) -> AbstractContextManager[Party]:
        if protection == "plain":
            if self.config.study.protection != "plain":
                raise InputError("this model is a plain one", "to use it, set `study.protection: plain`")
            log.warning(PLAIN_WARNING)
        return self._connector.job(request, rows)

    def _recorded(self, action: str, model: Model | None = None, by: str | None = None) -> Connect:
        """Opens a job that goes into her ledger, whether Bob grants or refuses it."""
        entries = self._entries(action, model, by and f"by {by}")
        runs_model = action in ("validate", "inspect")
        protection = model.setup.preparation.protection if model and runs_model else "sealed"

        @contextmanager
        def connect(request: messages.JobRequest) -> Iterator[Party]:
            with self._job(request, protection) as party, entries.attempt():
                yield party

        return connect

    def _entries(self, action: str, model: Model | None, detail: str | None = None) -> LedgerEntries:
        peer = self._connector.bob.card.name
        return LedgerEntries(Ledger(self._records), peer, action, model.id if model else None, detail)
