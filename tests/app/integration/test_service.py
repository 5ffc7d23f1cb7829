"""`scfe-alice serve`: its routes and limits, and the real program while Bob dies and it is stopped."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest
from fastapi.testclient import TestClient
from pydantic import ValidationError

import scfe
from scfe_alice.service.routes import create_app
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig
from scfe_core.config.sections.service import BobService, Service
from scfe_core.http.request_pool import RequestPool
from scfe_core.processes.launch import free_addresses
from scfe_joint.governance.checks import readiness
from tests.support.disk import full_disk
from tests.support.records import ledger_in
from tests.support.rehearsals import copied, edit_config, in_threads, queries_spent, under_default_policy

TOKEN = "a-token-of-some-length"
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def rehearsal(tiny_rehearsal, tmp_path):
    return copied(tiny_rehearsal, tmp_path / "rehearsal")


def client(alice, token=None, **settings):
    return TestClient(create_app(alice, Service(**settings), token), "http://127.0.0.1")


def eventually(is_so, seconds=120):
    deadline = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_routes_give_what_the_python_calls_give(rehearsal, tmp_path):
    question = {"ids": ["0001", "nobody"], "goal": "+5%..", "k": 3}
    with in_threads(rehearsal) as alice, client(alice) as http:
        eventually(lambda: http.get("/health").status_code == 200)
        (expected,) = alice.explain("0001", "+5%..", k=3)
        predicted, unknown = http.post("/v1/predict", json={"ids": question["ids"]}).json()["answers"]
        explained, issued = (
            http.post(f"/v1/{own}", json=question).json()["answers"][0] for own in ("explain", "notice")
        )
        assert http.get("/v1/models").json()[0]["is_current"]
        assert 'scfe_answers_total{action="predict",code="unknown"} 1.0' in http.get("/metrics").text
        page = http.get("/docs").text
        assert (
            "//" not in page.replace("<!--", "")
            and http.get("/static/swagger-ui-bundle.js").status_code == 200
        )
        assert "SealedNotice" in http.get("/openapi.json").text
    assert (predicted["prediction"], unknown["code"]) == (expected.prediction, "unknown")
    assert explained["counterfactuals"] == expected.model_dump(mode="json")["counterfactuals"]
    (tmp_path / issued["file"]).write_text(issued["content"])
    notice = scfe.open_notice(tmp_path / issued["file"], scfe.person_code(rehearsal.config("bob"), "0001"))
    assert len(notice.counterfactuals) == len(expected.counterfactuals)


def test_a_key_makes_a_retry_free_until_the_person_is_erased(rehearsal):
    asked = {"json": {"ids": ["0001"]}, "headers": {"Idempotency-Key": "application-7"}}
    with in_threads(rehearsal) as alice:
        with client(alice) as http, ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(lambda _: http.post("/v1/predict", **asked), range(4), timeout=120))
            replies = [own.text for own in replies if own.status_code != 409]
        with client(alice) as http:
            assert {*replies} == {http.post("/v1/predict", **asked).text} and queries_spent(rehearsal) == 1
            other = http.post("/v1/predict", **asked | {"json": {"ids": ["0002"]}})
            assert (other.status_code, other.json()["error"]["code"]) == (422, "key_reused")
            assert len(scfe.access(rehearsal.config("alice"), "0001").answers) == 1
            assert scfe.erase(rehearsal.config("alice"), "0001").answers == 1
            asked["json"]["ids"].append("0002")
            first, again = (http.post("/v1/predict", **asked).json()["answers"] for _ in range(2))
            assert (again[0]["id"], again[0]["code"], again[1]) == ("0001", "unknown", first[1])
            assert queries_spent(rehearsal) == 2


def test_every_fault_is_json_with_a_code(rehearsal):
    edit_config(rehearsal, "alice", timeout=1)
    with (
        scfe.Alice(rehearsal.config("alice")) as alice,
        client(alice, max_batch=2, max_body_bytes=1024) as http,
    ):
        replies = [
            http.post("/v1/predict", json={"ids": ["0001"]}),
            http.post("/v1/predict", json={"ids": ["0001"] * 3}),
            http.post("/v1/predict", json={"ids": ["0" * 2000]}),
            http.post("/v1/predict", content=iter([b" " * 1000] * 2)),
            http.post(
                "/v1/predict", content=rb'{"ids": ["1"], "model": "\ud800", "\udc00": 1}', headers=JSON
            ),
            http.post("/v1/predict", json={"id": "0001"}),
            http.post("/v1/explain", json={"ids": ["0001"], "goal": "better"}),
            http.get("/v1/nothing"),
            http.get("/v1/models", headers={"Host": "example.org"}),
            http.get("/v1/models", headers={"Origin": "https://example.org"}),
        ]
    assert [(own.status_code, own.json()["error"]["code"]) for own in replies] == [
        (503, "unavailable"),
        *[(413, "too_large")] * 3,
        *[(400, "bad_input")] * 3,
        (404, "not_found"),
        *[(403, "forbidden")] * 2,
    ]


def test_a_full_queue_turns_callers_away(rehearsal, monkeypatch):
    began, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(
        "scfe_alice.service.routes.answer_once", lambda *_: began.set() or (may_end.wait(60) and [])
    )
    with scfe.Alice(rehearsal.config("alice")) as alice, client(alice, workers=1, max_queue=0) as http:
        with ThreadPoolExecutor(1) as pool:
            first = pool.submit(http.post, "/v1/predict", json={"ids": ["0001"]})
            assert began.wait(60)
            second = http.post("/v1/predict", json={"ids": ["0001"]})
            may_end.set()
        assert (first.result().status_code, second.json()["error"]["code"]) == (200, "busy")


def test_a_running_key_gets_409_from_every_replica_and_takes_no_place(rehearsal, monkeypatch):
    began, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(
        "scfe_alice.service.routes.answer_once", lambda *_: began.set() or (may_end.wait(60) and [])
    )
    asked = {"json": {"ids": ["0001"]}, "headers": {"Idempotency-Key": "application-7"}}
    with (
        scfe.Alice(rehearsal.config("alice")) as alice,
        client(alice, workers=1, max_queue=0) as one,
        client(alice) as other,
        ThreadPoolExecutor(1) as pool,
    ):
        first = pool.submit(one.post, "/v1/predict", **asked)
        assert began.wait(60)
        retries = [http.post("/v1/predict", **asked) for http in (one, other)]
        may_end.set()
        assert [(own.status_code, own.json()["error"]["code"]) for own in retries] == [
            (409, "key_running")
        ] * 2
        assert (first.result().status_code, other.post("/v1/predict", **asked).status_code) == (200, 200)


def test_every_route_is_described_and_its_example_works(rehearsal):
    with in_threads(rehearsal) as alice, client(alice) as http:
        paths = http.get("/openapi.json").json()["paths"]
        assert all(route["description"] for methods in paths.values() for route in methods.values())
        for path in ("/v1/predict", "/v1/explain", "/v1/notice"):
            (example,) = paths[path]["post"]["requestBody"]["content"]["application/json"]["schema"][
                "examples"
            ]
            assert http.post(path, json=example).status_code == 200
    assert queries_spent(rehearsal) == 0


def test_the_service_is_alive_but_not_ready_without_its_records_or_its_model(rehearsal, monkeypatch):
    monkeypatch.setattr(readiness, "_FRESH_SECONDS", 0)
    state = rehearsal.folder / "alice-state"
    with in_threads(rehearsal) as alice, client(alice) as http:
        for name, part in (("records.sqlite", "records"), ("models", "model")):
            eventually(lambda: http.get("/health").status_code == 200)
            (state / name).rename(state / "away")
            health = http.get("/health")
            assert (health.status_code, health.json()["is_ready"]) == (503, False)
            assert part in health.json()["failing"] and http.get("/health/live").status_code == 200
            (state / "away").rename(state / name)


def test_the_service_is_not_ready_while_bob_cannot_write_or_lacks_the_model(rehearsal, monkeypatch):
    monkeypatch.setattr(readiness, "_FRESH_SECONDS", 0)
    state = rehearsal.folder / "bob-state"
    with in_threads(rehearsal) as alice, client(alice) as http:
        eventually(lambda: http.get("/health").status_code == 200)
        with full_disk():  # of this process, so Alice's too
            assert http.get("/health").json()["failing"] == ["records", "disk", "bob"]
        assert http.get("/health").json()["failing"] == []
        (state / "models").rename(state / "away")
        health = http.get("/health")
        assert (health.status_code, health.json()["failing"]) == (503, ["bob"])


def test_a_node_is_not_ready_while_its_tables_database_is_gone(rehearsal, monkeypatch):
    monkeypatch.setattr(readiness, "_FRESH_SECONDS", 0)
    file = rehearsal.folder / "table.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.execute("CREATE TABLE people (id TEXT, income REAL)")
    edit_config(rehearsal, "bob", data={"path": None, "url": f"sqlite:///{file}", "table": "people"})
    check = readiness.Readiness(load_config(rehearsal.config("bob"), BobConfig))
    assert check.failing() == []
    file.unlink()
    assert check.failing() == ["table"]


def test_a_person_goes_from_bobs_service_to_alices_under_the_default_policy(rehearsal, monkeypatch, tmp_path):
    address, asked = free_addresses(1)[0], {"ids": ["0001"]}
    monkeypatch.setenv("TOKEN", TOKEN)
    under_default_policy(rehearsal)
    edit_config(rehearsal, "bob", service={"listen": address, "token_env": "TOKEN", "max_batch": 2})
    edit_config(rehearsal, "alice", decision={"goal": "170..", "met": "Yes", "unmet": "No"})
    headers, retrying = {"Authorization": f"Bearer {TOKEN}"}, httpx.HTTPTransport(retries=8)
    with (
        in_threads(rehearsal) as alice,
        client(alice) as hers,
        httpx.Client(base_url=f"http://{address}", headers=headers, transport=retrying, timeout=60) as his,
    ):
        assert his.get("/health").json() == {"is_ready": True, "failing": []}
        refused = [
            his.post("/v1/consents", json=asked, headers={"Authorization": ""}),
            *(his.post("/v1/consents", json={"ids": own}) for own in (["0001", "nobody"], ["0001"] * 3)),
            hers.post("/v1/notice", json=asked),
        ]
        reply = his.post("/v1/consents", json=asked)
        (given,) = reply.json()["consents"]
        consented = asked | {"consents": {"0001": given["consent"]}}
        first, second = (hers.post("/v1/notice", json=consented).json()["answers"][0] for _ in range(2))
    assert [own.status_code for own in refused] == [401, 400, 413, 403]
    assert given.keys() == {"id", "consent", "expires", "code", "link"}
    assert reply.headers["Cache-Control"] == "no-store"
    assert (first["prediction"], second["code"]) == (None, "withheld")
    (tmp_path / "letter").write_text(first["content"])
    assert scfe.open_notice(tmp_path / "letter", given["code"]).decision == first["decision"]
    assert sum(own.action == "consent" for own in ledger_in(rehearsal.folder / "bob-state").entries()) == 1


def test_bobs_service_needs_a_token_even_on_loopback():
    with pytest.raises(ValidationError, match="hands out people's codes"):
        BobService()


def test_a_request_whose_client_has_left_is_not_charged(rehearsal, monkeypatch):
    async def run_for_nobody(self, request, people, work):
        return work(lambda: False)

    monkeypatch.setattr(RequestPool, "run", run_for_nobody)
    with in_threads(rehearsal) as alice, client(alice) as http:
        for headers in ({}, {"Idempotency-Key": "application-7"}):
            assert not http.post("/v1/predict", json={"ids": ["0001"]}, headers=headers).is_success
    assert queries_spent(rehearsal) == 0


def test_another_address_needs_a_token_and_tls(rehearsal):
    for partly in ({}, {"token_env": "TOKEN"}, {"tls_key": "a", "tls_certificate": "b"}):
        with pytest.raises(ValidationError, match="needs a token"):
            Service(listen="0.0.0.0:7080", **partly)
    with scfe.Alice(rehearsal.config("alice")) as alice, client(alice, TOKEN) as http:
        tried = ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {TOKEN}"})
        assert [http.get("/v1/models", headers=own).status_code for own in tried] == [401, 401, 200]
        assert http.get("/metrics").status_code == 401


@contextmanager
def started(rehearsal, role, *options):
    command = [sys.executable, "-m", f"scfe_{role}", "serve", rehearsal.config(role), *options]
    with (rehearsal.folder / f"{role}.log").open("a") as log:
        process = subprocess.Popen(command, stderr=log, env=os.environ | {"TOKEN": TOKEN})
    try:
        yield process
    finally:
        process.kill()
        process.wait(60)


@pytest.mark.slow
def test_an_answer_outlasts_bobs_death_and_the_services_end_at_one_charge(rehearsal):
    address = free_addresses(1)[0]
    tls = {"tls_certificate": "alice.card", "tls_key": "alice.key", "token_env": "TOKEN"}
    edit_config(rehearsal, "alice", timeout=90, service=tls)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    http = httpx.Client(base_url=f"https://{address}", verify=False, headers=headers, timeout=240)

    def is_ready():
        try:
            return http.get("/health").status_code == 200
        except httpx.ConnectError:
            return False

    with (
        started(rehearsal, "helper"),
        started(rehearsal, "alice", "--listen", address) as service,
        ThreadPoolExecutor(1) as pool,
    ):
        with started(rehearsal, "bob"):
            eventually(is_ready)
            asked = pool.submit(http.post, "/v1/notice", json={"ids": ["0001", "0002"], "goal": "+5%.."})
            eventually(lambda: queries_spent(rehearsal))
        service.send_signal(signal.SIGTERM)
        with started(rehearsal, "bob"):
            answers = asked.result(240).json()["answers"]
            assert service.wait(60) == 0
    assert [bool(own.get("content")) for own in answers] == [True, True], answers[-1]
    assert queries_spent(rehearsal) == 2
    assert "Traceback" not in (rehearsal.folder / "alice.log").read_text()
