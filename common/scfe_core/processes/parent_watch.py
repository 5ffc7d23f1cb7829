"""Ends a node with the rehearsal that started it, even if that one is killed outright."""

import os
import signal
import threading

LIFELINE_VARIABLE = "SCFE_STOP_WITH_STDIN"


def follow_starter() -> None:
    """Stops this process when standard input closes, which it does when the parent process dies."""

    def watch() -> None:
        while os.read(0, 1024):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    if os.environ.pop(LIFELINE_VARIABLE, None):
        threading.Thread(target=watch, daemon=True).start()
