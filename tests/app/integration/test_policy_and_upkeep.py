"""Bob's policy, refusals before training, `refresh`, and older models."""

import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from scfe_alice.cli import main
from scfe_alice.client import Alice
from scfe_bob.policy.enforcement import query_budget
from scfe_core.config.sections.study_and_policy import Policy
from scfe_core.errors import InputError, PeerError, StateError
from tests.support.records import ledger_in
from tests.support.rehearsals import copied, edit_config, in_threads, people

FIRST_PREPARE = [("prepare", "released", None), ("validate", "released", None)]
"""In Bob's ledger. A rehearsal allows validation, so he charges the scores of `prepare` as one."""


@pytest.fixture
def rehearsal(tiny_rehearsal, tmp_path):
    return copied(tiny_rehearsal, tmp_path / "copy")


@pytest.fixture
def deep(tiny_deep_rehearsal, tmp_path):
    return copied(tiny_deep_rehearsal, tmp_path / "copy")


def edit_table(rehearsal, role, change):
    file = rehearsal.folder / f"{role}.csv"
    change(pd.read_csv(file, dtype={"id": str})).to_csv(file, index=False)


def ledger(rehearsal, role):
    return [(e.action, e.outcome, e.id) for e in ledger_in(rehearsal.folder / f"{role}-state").entries()]


def queries_spent(rehearsal):
    budget = query_budget(Policy())
    return budget.limit - ledger_in(rehearsal.folder / "bob-state").remaining(budget)


@pytest.mark.parametrize(
    ("policy", "ask", "cause"),
    [
        ({"max_k": 3}, lambda alice: alice.explain("0001", "1..", k=4), "max_k"),
        ({"allow_pool": False}, lambda alice: alice.explain("0001", "1..", candidates="pool"), "pool"),
        ({"allow_attributions": False}, lambda alice: alice.attribute("0001"), "attributions"),
        ({"max_queries": 1}, lambda alice: alice.predict(["0001", "0001"]), "max_queries"),
        ({"min_overlap": 201}, lambda alice: alice.prepare(fresh=True), "min_overlap"),
        ({"min_overlap": 201}, lambda alice: alice.refresh(), "min_overlap"),
        ({"max_peer_rows": 199}, lambda alice: alice.prepare(fresh=True), "allows 199"),
        ({"max_prepares": 1}, lambda alice: alice.prepare(fresh=True), "max_prepares"),
        ({"max_prepares": 1}, lambda alice: alice.refresh(), "max_prepares"),
    ],
)
def test_bob_refuses_records_it_and_goes_on_serving(rehearsal, policy, ask, cause):
    edit_config(rehearsal, "bob", policy=policy)
    with in_threads(rehearsal) as alice:
        with pytest.raises(PeerError, match=f"bob refused: .*{cause}"):
            ask(alice)
        assert ledger(rehearsal, "bob")[-1][1] == "refused"
        assert alice.predict("0002")
    assert ledger(rehearsal, "bob")[-1] == ledger(rehearsal, "alice")[-1] == ("predict", "released", "0002")


def test_plain_mode_needs_both_configs_for_as_long_as_it_is_used(deep, caplog):
    edit_config(deep, "alice", study={"protection": "plain"})
    with in_threads(deep) as alice, pytest.raises(PeerError, match="plain mode"):
        alice.prepare()
    edit_config(deep, "bob", policy={"allow_plain": True})
    with in_threads(deep) as alice:
        alice.prepare()
    assert {r.name for r in caplog.records if "in the clear" in r.message} == {
        "scfe_alice.client",
        "scfe_bob.policy.enforcement",
    }
    edit_config(deep, "bob", policy={"allow_plain": False})
    with in_threads(deep) as alice, pytest.raises(PeerError, match="plain mode"):
        alice.predict("0001")
    edit_config(deep, "alice", study={"protection": "sealed"})
    with pytest.raises(InputError, match="plain"):
        Alice(deep.config("alice")).predict("0001")


def test_the_budget_survives_restarts_retraining_and_simultaneous_requests(rehearsal):
    edit_config(rehearsal, "bob", policy={"max_queries": 5})

    def is_granted(_):
        try:
            return bool(Alice(rehearsal.config("alice")).predict("0001"))
        except PeerError as error:
            assert "max_queries" in str(error)
            return False

    with in_threads(rehearsal) as alice:
        alice.explain(["0001", "0002"], "+1%..", k=1)
        alice.prepare(fresh=True)
    with in_threads(rehearsal), ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(is_granted, range(6), timeout=120)) == 3


def test_an_opt_out_needs_no_restart_and_keeps_the_person_out_of_new_models(rehearsal):
    (rehearsal.folder / "out.txt").write_text("")
    edit_config(rehearsal, "bob", policy={"opt_out": "out.txt"})
    with in_threads(rehearsal) as alice:
        assert alice.predict("0007")
        (rehearsal.folder / "out.txt").write_text("0007\n")
        with pytest.raises(PeerError, match="ID number 2") as refusal:
            alice.predict(["0001", "0007"])
        assert "0007" not in str(refusal.value)
        assert alice.prepare().aligned == 199


@pytest.mark.parametrize(
    ("role", "change", "cause"),
    [
        ("bob", lambda table: table.assign(id="x" + table["id"]), "no overlap"),
        ("bob", lambda table: table[:20], "too little overlap"),
        ("bob", lambda table: table.assign(AGE=table["income"].to_numpy()[::-1]), "both parties have `AGE`"),
        ("alice", lambda table: table.assign(score=table["score"][:50]), "have an outcome"),
        ("alice", lambda table: table.assign(score=3), "constant"),
    ],
)
def test_unusable_tables_are_refused_before_training_and_the_model_stays(rehearsal, role, change, cause):
    file = rehearsal.folder / f"{role}.csv"
    sound = file.read_bytes()
    edit_table(rehearsal, role, change)
    with in_threads(rehearsal) as alice:
        with pytest.raises((InputError, PeerError), match=cause):
            alice.prepare()
        file.write_bytes(sound)  # Bob does not answer from a row that he knows to be out of date
        assert alice.predict("0001")
    assert len(list(rehearsal.folder.glob("*-state/models/*/train.*"))) == 2


def test_refresh_keeps_the_model_and_takes_new_people_unless_a_value_was_never_seen(rehearsal):
    new = people(200)[:1].assign(id="new", age=140, score=np.nan)
    both = pd.concat([new, new.assign(id="unseen", plan="gold", region="west", income=np.nan)])
    for role in ("alice", "bob"):
        edit_table(rehearsal, role, lambda table: pd.concat([table[1:], both[table.columns]]))
    with in_threads(rehearsal) as alice:
        (before,) = alice.predict("0005")
        refreshed = alice.refresh()
        assert (refreshed.model, refreshed.aligned, refreshed.added, refreshed.removed) == (
            before.model,
            200,
            1,
            1,
        )
        assert alice.predict("0005") == [before]
        (explanation,) = alice.explain("new", "..-0.1%")
        assert explanation.prediction == rehearsal.predict(new)[0]
        assert explanation.counterfactuals
        gaps = []
        assert not alice.predict("unseen", unanswered=gaps.append) and len(gaps) == 1
        retrained = alice.prepare()
        assert (retrained.aligned, retrained.training_rows + retrained.held_out_rows) == (201, 199)
        assert alice.predict("0005", model=before.model) == [before] != alice.predict("0005")
        assert [own.is_current for own in alice.models()] == [False, True]


def test_an_id_may_be_asked_for_as_the_table_spells_it(rehearsal):
    for role in ("alice", "bob"):
        edit_table(rehearsal, role, lambda table: table.replace({"id": {"0001": "1.0"}}))
    with in_threads(rehearsal) as alice:
        alice.refresh()
        assert [own.id for own in alice.predict(["1.0", "1"])] == ["1", "1"]


def test_an_unchanged_prepare_redoes_nothing_and_is_not_charged(rehearsal):
    with in_threads(rehearsal) as alice:
        assert alice.prepare().steps == {}
    assert ledger(rehearsal, "bob") == FIRST_PREPARE


def test_a_model_whose_other_half_is_gone_is_refused_and_prepared_anew(rehearsal):
    shutil.rmtree(rehearsal.folder / "bob-state" / "models")
    with in_threads(rehearsal) as alice:
        with pytest.raises(PeerError, match="no half of the model"):
            alice.predict("0001")
        assert len(alice.prepare().steps) == 5


@pytest.mark.parametrize("name", ["manifest", "align", "people", "train", "score"])
@pytest.mark.parametrize(("role", "error"), [("alice", StateError), ("bob", PeerError)])
def test_a_damaged_file_is_an_error_that_costs_no_budget(rehearsal, name, role, error):
    (file,) = rehearsal.folder.glob(f"{role}-state/models/*/{name}.safetensors")
    content = bytearray(file.read_bytes())
    content[-40] ^= 1
    file.write_bytes(content)
    with in_threads(rehearsal) as alice, pytest.raises(error, match="damaged"):
        alice.predict("0001")
    assert ("predict", "released", "0001") not in ledger(rehearsal, "bob")


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ({"network": {"learning_rate": 1e-9}}, "`network.learning_rate` is 1e-09"),
        ({"generator_network": {"learning_rate": 1e-9}}, "`generator_network.learning_rate` is 1e-09"),
        ({"network": {"learning_rate": 0.001, "epochs": 1, "batch_size": 8192}}, "hardly trained"),
    ],
)
def test_bob_logs_the_study_and_by_default_refuses_a_degenerate_one(deep, caplog, study, cause):
    caplog.set_level(logging.INFO)
    edit_config(deep, "alice", study=study)
    with in_threads(deep) as alice, pytest.raises(PeerError, match=f"bob refused: .*{cause}"):
        alice.prepare()
    assert alice.config.study.preparation.model_dump_json() in caplog.text
    assert '"epochs":2' in ledger_in(deep.folder / "bob-state").entries()[0].detail


@pytest.mark.parametrize("bound", [{"min_learning_rate": 0.3}, {"min_training": 5}, {"max_epochs": 1}])
def test_a_bound_on_the_study_also_stops_a_model_that_exists(deep, bound):
    edit_config(deep, "bob", policy=bound)
    with in_threads(deep) as alice:
        for ask in (alice.prepare, lambda: alice.predict("0001")):
            with pytest.raises(PeerError, match=next(iter(bound))):
                ask()


@pytest.mark.parametrize(("role", "spelling"), [("alice", "AGE"), ("bob", "income")])
def test_refresh_refuses_an_ignored_column_and_asks_for_prepare(rehearsal, role, spelling):
    column = spelling.lower()
    edit_config(rehearsal, role, columns={spelling: {"type": "ignore"}})
    with (
        in_threads(rehearsal) as alice,
        pytest.raises((InputError, PeerError), match=f"`{column}`.*`prepare`"),
    ):
        alice.refresh()
    assert ("refresh", "released", None) not in ledger(rehearsal, "bob")


def test_every_id_asked_for_costs_a_query_and_the_others_are_answered(rehearsal):
    (rehearsal.folder / "out.txt").write_text("0007,2024-01-31\n")
    edit_config(rehearsal, "bob", policy={"opt_out": "out.txt"})
    with in_threads(rehearsal) as alice:
        with pytest.raises(PeerError, match="this ID"):
            alice.predict("0007")
        assert queries_spent(rehearsal) == 1
        for ask in (alice.predict, alice.attribute):
            with pytest.raises(PeerError, match="ID number 2 of") as refusal:
                ask(["0001", "0007", "0002"])
            assert [answer.id for answer in refusal.value.finished] == ["0001", "0002"]
        assert queries_spent(rehearsal) == 7
        assert [a.prediction for a in refusal.value.finished] == pytest.approx(
            [p.prediction for p in alice.predict(["0001", "0002"])]
        )
    for role in ("alice", "bob"):
        outcomes = [outcome for _, outcome, person in ledger(rehearsal, role) if person == "0007"]
        assert outcomes.count("refused") == 3 and "released" not in outcomes


def test_an_interrupted_batch_costs_and_keeps_only_what_was_finished(rehearsal, monkeypatch):
    def interrupt(answer):
        if answer.id == "0002":
            raise KeyboardInterrupt

    ids, report = ["0001", "0002", "0003", "0004"], rehearsal.folder / "report.html"
    monkeypatch.setattr("scfe_alice.cli.query_runner.show_json", interrupt)
    with in_threads(rehearsal) as alice:
        with pytest.raises(KeyboardInterrupt) as stopped:
            alice.attribute(ids, each=interrupt)
        assert [answer.id for answer in stopped.value.finished] == ids[:2]
        asked = [
            rehearsal.config("alice"),
            "--goal=+1%..",
            *(f"--id={own}" for own in ids),
            "--report",
            report,
        ]
        assert main.app(["explain", *map(str, asked), "-k1", "--json"], standalone_mode=False) == 130
    assert "0002" in report.read_text()
    assert queries_spent(rehearsal) == 4
    assert FIRST_PREPARE + ledger(rehearsal, "alice")[1:] == ledger(rehearsal, "bob")


@pytest.mark.parametrize("role", ["alice", "bob"])
def test_a_backup_from_before_a_refresh_gives_no_answer_until_the_next(rehearsal, tiny_rehearsal, role):
    edit_table(rehearsal, "bob", lambda table: table.assign(income=table["income"] + 5))
    with in_threads(rehearsal) as alice:
        alice.refresh()
        refreshed = alice.predict("0001")
    shutil.copytree(
        tiny_rehearsal.folder / f"{role}-state", rehearsal.folder / f"{role}-state", dirs_exist_ok=True
    )
    spent = queries_spent(rehearsal)
    with in_threads(rehearsal) as alice:
        with pytest.raises(PeerError, match=r"different runs of `refresh`"):
            alice.predict("0001")
        assert queries_spent(rehearsal) == spent
        alice.refresh()
        assert alice.predict("0001") == refreshed


def test_a_column_that_has_gone_blank_stops_a_refresh_and_the_stored_rows_stay(rehearsal):
    with in_threads(rehearsal) as alice:
        (before,) = alice.predict("0001")
        edit_table(rehearsal, "alice", lambda table: table.assign(rooms=np.nan))
        with pytest.raises(InputError, match=r"no longer fits.*`rooms`"):
            alice.refresh()
        assert alice.predict("0001")[0].prediction == before.prediction


@pytest.mark.parametrize(("role", "column"), [("alice", "age"), ("bob", "income")])
def test_a_gross_shift_needs_its_owners_consent_and_prepare_undoes_it(rehearsal, role, column):
    file = rehearsal.folder / f"{role}.csv"
    sound = file.read_bytes()
    with in_threads(rehearsal) as alice:
        before = alice.predict("0001")
        edit_table(rehearsal, role, lambda table: table.assign(**{column: table[column] * 1000}))
        with pytest.raises((InputError, PeerError), match="shifted grossly") as refusal:
            alice.refresh(accept_shift=role == "bob")
        assert (column in str(refusal.value)) == (role == "alice")
        # Bob does not answer from a row that he knows to be out of date.
        assert alice.predict("0001", unanswered=id) == (before if role == "alice" else [])
    edit_config(rehearsal, "bob", policy={"accept_shift": role == "bob"})
    with in_threads(rehearsal) as alice:
        alice.refresh(accept_shift=role == "alice")
        alice.refresh()
        assert alice.predict("0001") != before
        file.write_bytes(sound)
        assert alice.prepare().steps == {}
        assert alice.predict("0001") == before
