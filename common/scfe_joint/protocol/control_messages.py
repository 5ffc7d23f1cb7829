"""The two messages that the helper takes too: a probe, and the end of a job."""

from scfe_core.wire.frames import Message


class Probe(Message):
    """Asks a node only whether it accepts this caller. Bob answers with his terms."""


class Finished(Message):
    """Tells the helper that no task follows."""
