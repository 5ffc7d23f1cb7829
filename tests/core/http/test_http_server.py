"""The shared HTTP server, on a real port, with one route whose work the test controls."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import psutil
import pytest
from fastapi import Request

from scfe_core.config.sections.service import Service
from scfe_core.config.value_types import split_address
from scfe_core.http import idle_timeout
from scfe_core.http.base_app import new_app
from scfe_core.http.server import HttpServer
from scfe_core.processes.launch import free_addresses
from scfe_core.wire.keys_and_certificates import create_identity

TOKEN = "a-token-of-some-length"
HEAD = (
    "POST /v1/work HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    f"Authorization: Bearer {TOKEN}\r\nContent-Length: 3\r\n\r\n"
).encode()


@contextmanager
def served(**settings):
    settings = Service(listen=free_addresses(1)[0], workers=1, **settings)
    app, workers, _ = new_app("test", "", settings, TOKEN)
    own = SimpleNamespace(run=[], may_end=threading.Event(), workers=workers)
    own.may_end.set()

    @app.post("/v1/work")
    async def work(request: Request, numbers: list[int]):
        def run(is_wanted):
            own.run.append((numbers, is_wanted))
            assert own.may_end.wait(60)
            return 1 / numbers[0]

        return await workers.run(request, len(numbers), run)

    own.server = HttpServer(app, settings)
    own.thread = threading.Thread(target=own.server.serve_forever, daemon=True)
    own.thread.start()
    own.connect = lambda: socket.create_connection(split_address(settings.listen), 60)
    url, headers = (
        f"http{'s' * bool(settings.tls_key)}://{settings.listen}",
        {"Authorization": f"Bearer {TOKEN}"},
    )
    try:
        with httpx.Client(base_url=url, headers=headers, verify=False, timeout=60) as own.http:
            yield own
    finally:
        own.may_end.set()
        own.server.should_exit = True
        own.thread.join(60)


@pytest.fixture(params=["plain", "tls"])
def either(request, tmp_path):
    if request.param == "plain":
        return {}
    create_identity("alice", tmp_path / "key", tmp_path / "card", None)
    return {"tls_key": tmp_path / "key", "tls_certificate": tmp_path / "card"}


def eventually(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_chunked_body_is_read_up_to_the_limit():
    with served(max_body_bytes=1024) as own:
        replies = [
            own.http.post("/v1/work", content=iter(parts), headers={"Content-Type": "application/json"})
            for parts in ([b"[", b"4]"], [b"[4", b" " * 1024, b"]"])
        ]
    assert "content-length" not in replies[0].request.headers
    assert (replies[0].json(), replies[1].json()["error"]["code"]) == (0.25, "too_large")


def test_the_metrics_count_refused_and_failed_requests(caplog):
    with served(max_batch=1) as own:
        own.http.post("/v1/work", json=[1], headers={"Authorization": "Bearer wrong"})
        failed, *_ = [own.http.post("/v1/work", json=body) for body in ([0], ["one"], [1, 2])]
        own.http.get("/v1/made-up")
        counted = own.http.get("/metrics").text
    for code in ("unauthorised", "failed", "bad_input", "too_large"):
        assert f'scfe_requests_total{{action="work",code="{code}"}} 1.0' in counted
    assert 'scfe_requests_total{action="other",code="not_found"} 1.0' in counted
    assert (failed.status_code, failed.json()["error"]["code"]) == (500, "failed")
    assert "division by zero" not in caplog.text


def test_a_request_whose_client_left_is_dropped_from_the_queue_or_told_to_stop():
    with served() as own:
        own.may_end.clear()
        with own.connect() as running, own.connect() as waiting:
            running.sendall(HEAD + b"[1]")
            eventually(lambda: own.run)
            waiting.sendall(HEAD + b"[2]")
            eventually(lambda: own.workers.pending == 2)
            is_wanted = own.run[0][1]
            assert is_wanted()
        eventually(lambda: own.workers.pending == 1 and not is_wanted())
        own.may_end.set()
        own.http.post("/v1/work", json=[3])
    assert [numbers for numbers, _ in own.run] == [[1], [3]]


def test_a_silent_client_is_cut_off_but_not_one_that_waits_for_its_answer(monkeypatch):
    monkeypatch.setattr(idle_timeout, "IDLE_SECONDS", 1)
    with served() as own, own.connect() as served_one, own.connect() as silent:
        own.may_end.clear()
        served_one.sendall(HEAD + b"[1]")
        silent.sendall(HEAD + b"[")
        assert silent.recv(1) == b""
        own.may_end.set()
        assert served_one.recv(12) == b"HTTP/1.1 200"


def test_a_silent_client_does_not_hold_up_a_stop(monkeypatch, either):
    monkeypatch.setattr(idle_timeout, "IDLE_SECONDS", 600)
    monkeypatch.setattr(idle_timeout, "IDLE_SECONDS_WHEN_STOPPING", 0.1)
    with served(**either) as own, own.connect() as silent:
        silent.sendall(b"" if either else HEAD + b"[")
        assert own.http.get("/health/live").status_code == 200
        own.server.should_exit = True
        own.thread.join(20)
        assert not own.thread.is_alive()


def test_idle_sockets_past_the_limit_are_closed_and_answers_go_on(monkeypatch, either):
    monkeypatch.setattr(idle_timeout, "MAX_IDLE", 10)
    with served(**either) as own, ExitStack() as stack:
        assert own.http.get("/health/live").status_code == 200
        before = psutil.Process().num_fds()
        idle = [stack.enter_context(own.connect()) for _ in range(100)]
        assert [own.recv(1) for own in idle[:90]] == [b""] * 90
        assert own.http.post("/v1/work", json=[2]).json() == 0.5
        eventually(lambda: psutil.Process().num_fds() <= before + len(idle) + 10)


def test_connections_send_without_nagles_delay():
    with served() as own:
        own.http.get("/health/live")
        (connection,) = own.server.server_state.connections
        assert connection.transport.get_extra_info("socket").getsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY
        )
