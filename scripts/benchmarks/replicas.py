"""Runs two replicas at each party behind HAProxy, breaks them under load, and checks every answer and charge.

    python -m scripts.benchmarks.replicas postgres|sqlite [--seconds 300] [--pause 1]

Each caller in turn gets a consent token from Bob's service, or makes a private look-up without one, and asks
Alice's service for a prediction or, one time in ten, a notice. Whatever fails, it asks again with the same
idempotency key. Meanwhile one of Alice's services, one of Bob's nodes and one of two helpers are each killed
and started again, and PostgreSQL is restarted. It needs `haproxy`, and for `postgres` also `initdb`.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import yaml

import scfe
from scfe.demo.datasets import diabetes
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.processes.launch import free_addresses
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.state.records_database import Records
from scfe_core.type_aliases import Role

ROLES: tuple[Role, ...] = ("alice", "bob", "helper")
CALLERS, GIVE_UP_SECONDS = 16, 240
TOKEN = os.urandom(16).hex()
POLICY = {"require_consent": False, "allow_live": True, "release": "prediction"}
POLICY_LIMITS = {"max_queries": 10**6, "max_queries_per_person": 10**6}
_RUSH = threading.Event()
"""Set just before each fault, so that it strikes while all callers have a request under way."""
_HAPROXY = """
defaults
  mode tcp
  timeout connect 2s
  timeout client 5m
  timeout server 5m
  retries 3
  option redispatch 1
"""


class Deployment:
    """The processes, by name. Each logs to a file of that name."""

    def __init__(self, folder: Path, stack: ExitStack, *, has_postgres: bool) -> None:
        self.folder, self._stack, self._free = folder, stack, iter(free_addresses(12))
        self._commands: dict[str, list[str]] = {}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        data = diabetes()
        self.people = [str(row) for row in range(len(data.frame))]
        self.rehearsal = scfe.Rehearsal.from_frame(
            folder / "nodes",
            data.frame,
            target=data.target,
            bob=data.bob,
            alice_settings={"decision": {"goal": "..140", "met": "Low", "unmet": "High"}},
            bob_settings={"policy": POLICY | POLICY_LIMITS},
        )
        self.configs = {role: yaml.safe_load(self.rehearsal.config(role).read_text()) for role in ROLES}
        if has_postgres:
            self._start_postgres()
        for role, config in self.configs.items():
            self.rehearsal.config(role).write_text(yaml.safe_dump(config))
        with self.rehearsal.running(progress=False) as alice:
            alice.prepare()
            self.expected = {own.id: own.prediction for own in alice.predict(self.people)}
        self._start_replicas()

    def _start_postgres(self) -> None:
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        home, user = self.folder / "postgres", "nobody" if os.geteuid() == 0 else None  # it refuses root
        home.mkdir()
        if user:
            self.folder.chmod(0o711)
            shutil.chown(home, user)
        host, port = next(self._free).split(":")

        def run(program: str, *arguments: str) -> None:
            command = [str(Path(initdb).resolve().with_name(program)), *arguments]
            environment = os.environ | {"PGDATA": "data", "PGHOST": host, "PGPORT": port, "PGUSER": "scfe"}
            environment["PGPASSWORD"] = TOKEN
            subprocess.run(
                command, cwd=home, user=user, env=environment, check=True, stdout=subprocess.DEVNULL
            )

        (home / "password").write_text(TOKEN)
        run("initdb", "--username=scfe", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8")
        run("pg_ctl", "start", "--log=log", "-o", f"-h {host} -p {port} -k ''")
        self._stack.callback(run, "pg_ctl", "stop")
        # `immediate` is as a crash: no transaction ends in order, and the server recovers from its log.
        self.restart_postgres = lambda: run("pg_ctl", "restart", "--mode=immediate", "--log=log")
        for role in ("alice", "bob"):
            run("createdb", role)
            url = f"postgresql+psycopg://scfe@{host}:{port}/{role}"
            self.configs[role]["records"] = {"url": url, "password_file": str(home / "password")}

    def _start_replicas(self) -> None:
        self.alice, self.bob = (f"http://{next(self._free)}" for _ in range(2))
        helpers = [self.configs["helper"]["listen"], next(self._free)]
        fronts = {"alice": self.alice, "consents": self.bob, "bob": self.configs["bob"]["listen"]}
        sections = {
            name: f"listen {name}\n  bind {address.removeprefix('http://')}\n  option httpchk GET /health\n"
            "  http-check send hdr Host localhost\n"
            for name, address in fronts.items()
        }
        for number, helper in enumerate(helpers, 1):
            hers, his, node = (next(self._free) for _ in range(3))
            services = {"alice": {"listen": hers}, "bob": {"listen": his, "token_env": "TOKEN"}}
            for role, config in self.configs.items():
                own = (
                    config | {"listen": helper} if role == "helper" else config | {"service": services[role]}
                )
                if role != "helper":
                    own["peers"]["helper"]["replicas"] = helpers[1:]
                file = self.rehearsal.folder / f"{role}-{number}.yaml"
                file.write_text(yaml.safe_dump(own | ({"listen": node} if role == "bob" else {})))
                self.start(file.stem, [sys.executable, "-m", f"scfe_{role}", "serve", str(file)])
            for name, address, health in (("alice", hers, hers), ("consents", his, his), ("bob", node, his)):
                sections[name] += f"  server {number} {address} check port {health.rpartition(':')[2]}\n"
        (self.folder / "haproxy.cfg").write_text(_HAPROXY + "".join(sections.values()))
        self.start("haproxy", ["haproxy", "-f", str(self.folder / "haproxy.cfg")])

    def start(self, name: str, command: list[str] | None = None) -> None:
        if command:
            self._commands[name] = command
            self._stack.callback(self.kill, name)
        with (self.folder / f"{name}.log").open("a") as log:
            self._processes[name] = subprocess.Popen(
                self._commands[name], stderr=log, env=os.environ | {"TOKEN": TOKEN}
            )

    def kill(self, name: str) -> None:
        self._processes[name].kill()
        self._processes[name].wait()

    def ledger(self, kind: type[AliceConfig | BobConfig]) -> list[Entry]:
        return Ledger(Records.of(load_config(self.rehearsal.config(kind.role), kind))).entries()


@dataclass
class Call:
    person: str
    route: str
    key: str
    body: dict[str, Any]
    code: str | None = None
    answer: dict[str, Any] | None = None


def persist(http: httpx.Client, url: str, body: object, key: str, failures: Counter[str]) -> Any:
    """Asks until the reply is final. Gives its JSON, or None if that is an error or does not come."""
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while time.monotonic() < deadline:
        try:
            reply = http.post(url, json=body, headers={"Idempotency-Key": key})
        except httpx.TransportError:
            failures["connection"] += 1
        else:
            if reply.is_success:
                return reply.json()
            failures[str(reply.status_code)] += 1
            if reply.status_code not in (409, 429, 503):
                print(reply.text, file=sys.stderr)
                break
        time.sleep(0.5)
    return None


def connect() -> httpx.Client:
    """Each request gets a connection of its own, so that the balancer spreads them."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Connection": "close"}
    return httpx.Client(headers=headers, timeout=GIVE_UP_SECONDS)


def keep_calling(
    nodes: Deployment, caller: int, end: float, pause: float, failures: Counter[str]
) -> list[Call]:
    draws, calls = random.Random(caller), list[Call]()
    with connect() as http:
        while time.monotonic() < end:
            _RUSH.wait(draws.uniform(0, 2 * pause))
            person, route = draws.choice(nodes.people), "notice" if draws.random() < 0.1 else "predict"
            calls.append(call := Call(person, route, f"{caller}-{len(calls)}", {"ids": [person]}))
            if route == "predict" and draws.random() < 0.3:
                call.body["live"] = True
            elif issued := persist(http, f"{nodes.bob}/v1/consents", call.body, call.key, failures):
                call.code = issued["consents"][0]["code"]
                call.body["consents"] = {person: issued["consents"][0]["consent"]}
            else:
                continue
            reply = persist(http, f"{nodes.alice}/v1/{route}", call.body, call.key, failures)
            call.answer = reply and reply["answers"][0]
    return calls


def is_right(nodes: Deployment, call: Call, answer: dict[str, Any]) -> bool:
    predictions = [answer["prediction"]]
    if call.route == "notice":
        (file := nodes.folder / "opened.notice").write_text(answer["content"])
        predictions.append(scfe.open_notice(file, str(call.code)).prediction)
    return answer["id"] == call.person and set(predictions) == {nodes.expected[call.person]}


def measure(
    nodes: Deployment, seconds: float, pause: float, faults: list[Callable[[], None]]
) -> dict[str, Any]:
    failures = Counter[str]()
    with connect() as http:
        for _ in range(4):  # so that both of Alice's replicas have started
            while not _is_ready(http, nodes.alice):
                time.sleep(0.5)
    before = {kind: len(nodes.ledger(kind)) for kind in (AliceConfig, BobConfig)}
    with ThreadPoolExecutor(CALLERS) as pool:
        end = time.monotonic() + seconds
        callers = [pool.submit(keep_calling, nodes, own, end, pause, failures) for own in range(CALLERS)]
        for left, fault in zip(range(len(faults), 0, -1), faults, strict=True):
            time.sleep(max(0, end - left * seconds / (len(faults) + 1) - time.monotonic()))
            _RUSH.set()
            time.sleep(2)
            _RUSH.clear()
            fault()
        calls = [call for caller in callers for call in caller.result()]
    answered = [(call, call.answer) for call in calls if call.answer and "error" not in call.answer]
    with connect() as http:
        again = [
            persist(http, f"{nodes.alice}/v1/{own.route}", own.body, own.key, failures) for own, _ in answered
        ]
    hers, his = (nodes.ledger(kind)[count:] for kind, count in before.items())
    given = Counter((call.route, call.person) for call, _ in answered)
    # A private look-up is paid for by an entry of its own, and any other answer by its release.
    paid = [
        own
        for own in his
        if own.action in ("predict", "notice", "lookup") and own.outcome in ("released", "charged")
    ]
    return {
        "asked": len(calls),
        "notices": sum(call.route == "notice" for call in calls),
        "retries": dict(failures),
        "recovered from Bob": sum(own.outcome == "repeated" for own in his),
        "lost": len(calls) - len(answered),
        "wrong": sum(not is_right(nodes, call, answer) for call, answer in answered),
        "replayed otherwise": sum(
            new != {"answers": [old]} for new, (_, old) in zip(again, answered, strict=True)
        ),
        "charges beyond one for each answer": len(paid) - len(answered),
        "mismatches with Bob's releases": _mismatches(given, his),
        "mismatches with Alice's ledger": _mismatches(given, hers),
    }


def _mismatches(given: Counter[tuple[str, str]], entries: list[Entry]) -> int:
    """Between the answers that the callers got and those in a ledger, by route and person."""
    recorded = Counter(
        (own.action.removeprefix("live "), str(own.id))
        for own in entries
        if own.action.endswith(("predict", "notice")) and own.outcome == "released"
    )
    return (recorded - given).total() + (given - recorded).total()


def _is_ready(http: httpx.Client, url: str) -> bool:
    with suppress(httpx.TransportError):
        return http.get(f"{url}/health").is_success
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("database", choices=("postgres", "sqlite"))
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--pause", type=float, default=1, help="a caller's mean seconds between requests")
    parser.add_argument("--work", type=Path, help="a new folder, in which the nodes and their logs are kept")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.work or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        nodes = Deployment(folder.resolve(), stack, has_postgres=options.database == "postgres")
        steps = [
            (step, name) for name in ("alice-1", "bob-1", "helper-1") for step in (nodes.kill, nodes.start)
        ]
        faults: list[Callable[[], None]] = [partial(step, name) for step, name in steps]
        if options.database == "postgres":
            faults.insert(0, nodes.restart_postgres)
        print(json.dumps(measure(nodes, options.seconds, options.pause, faults), indent=2))


if __name__ == "__main__":
    main()
