"""A server's log may be read late or never. Its work and its exit must not wait for that."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

PROGRAM = """
import logging, sys, time, warnings
from scfe_core.cli.console import new_app, run, serving
from scfe_core.errors import InputError

app = new_app("")

@app.command()
@serving()
def serve(lines: int):
    log = logging.getLogger("scfe_bob.server")
    for number in range(lines):
        log.warning("line %d %s", number, "x" * 200)
    logging.getLogger("library").warning("a library's line")
    warnings.warn("a library's warning")
    print("worked", flush=True)
    if sys.stdin.readline():
        logging.getLogger("scfe_bob").handlers[0].flush()
        log.info("after the gap \\x1b")
        raise InputError("the end")

run(app, "server")
"""


@contextmanager
def serving(lines):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with (
        subprocess.Popen([sys.executable, "-c", PROGRAM, "serve", str(lines)], text=True, **pipes) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        try:
            assert pool.submit(server.stdout.readline).result(timeout=30) == "worked\n"
            yield server
        finally:
            server.kill()


def test_a_log_that_nobody_reads_holds_up_neither_the_work_nor_the_exit():
    with serving(10_000) as server:
        server.stdin.close()
        assert server.wait(timeout=30) == 0


def test_a_late_reader_is_told_how_many_lines_were_dropped():
    with serving(10_000) as server:
        *lines, last, error = server.communicate("go on\n", timeout=30)[1].splitlines()
    notices = [line.split("warning: ")[-1].split()[2] for line in lines if "were dropped" in line]
    dropped = sum(int(count.replace(",", "")) for count in notices)
    assert dropped > 0 and dropped + len(lines) - len(notices) == 10_002
    assert last.split(maxsplit=2)[2] == r"after the gap \x1b" and error == "error: the end"
