"""The process in which MPyC runs. Its node relays its bytes over the node's own TLS links.

MPyC needs a process of its own: it allows one runtime at a time, reads `sys.argv`, and stops its event loop
on a malformed message. The worker opens no socket, and ends when its standard input, a socket, closes.
"""

import asyncio
import importlib
import os
import socket
from typing import Any

import numpy as np

from scfe_mpc.ranking.mpyc_program import open_winners
from scfe_mpc.ranking.mpyc_relay import FRAME, JOB, JOB_HEADER, PARTIES, RESULT

THRESHOLD = 1
_STATISTICAL_BITS = 43  # each party knows two of a mask's three summands, which leaves 40
_MODULES_WITH_A_RUNTIME = "sectypes asyncoro mpctools seclists secpols secgroups random statistics".split()  # noqa: SIM905


class _Transport:
    def __init__(self, writer: asyncio.StreamWriter, tag: int) -> None:
        self._writer, self._tag = writer, tag

    def write(self, data: bytes) -> None:
        self._writer.write(FRAME.pack(self._tag, len(data)) + data)

    def writelines(self, parts: list[bytes]) -> None:
        self.write(b"".join(parts))


def _new_runtime(own: int) -> Any:
    """With fresh keys for pseudorandom secret sharing."""
    import mpyc
    import mpyc.runtime

    options = mpyc._get_arg_parser().parse_args([])
    options.threshold, options.sec_param, options.no_log = THRESHOLD, _STATISTICAL_BITS, True
    options.mix32_64bit = True  # arrays cross as fixed-width bytes
    mpyc.runtime.pickle = None  # so that nothing else can unpickle a peer's bytes
    runtime = mpyc.runtime.Runtime(own, [mpyc.runtime.Party(pid) for pid in range(len(PARTIES))], options)
    for name in _MODULES_WITH_A_RUNTIME:
        importlib.import_module(f"mpyc.{name}").runtime = runtime  # type: ignore[attr-defined]
    runtime.parties[own].protocol = asyncio.get_running_loop().create_future()
    _rerandomise_opened_products(runtime)
    return runtime


def _rerandomise_opened_products(runtime: Any) -> None:
    """Adds a random sharing of zero to every product before it is opened.

    Each comparison ends by opening a * r at degree two, and in a large field MPyC 0.11 opens it bare.
    Any party could then factor the polynomial, find a with its own share, and from a the compared values.
    """
    from mpyc import thresha

    open_bare = runtime.output

    def output(share: Any, receivers: Any = None, threshold: int | None = None, raw: bool = False) -> Any:
        if threshold == 2 * THRESHOLD and not isinstance(share, list):  # MPyC covers its lists itself
            is_array = hasattr(share, "shape")
            field = share.field if is_array else type(share)
            keys = field, len(PARTIES), runtime.pid, runtime.prfs(field.order), runtime._prss_uci()
            if is_array:
                share = share + thresha.np_pseudorandom_share_0(*keys, share.size).reshape(share.shape)
            else:
                share = share + thresha.pseudorandom_share_zero(*keys, 1)[0]
        return open_bare(share, receivers, threshold, raw)

    runtime.output = output


async def _rank(runtime: Any, job: bytes, writer: asyncio.StreamWriter) -> None:
    _, k, as_in_paper = JOB_HEADER.unpack_from(job)
    await runtime.parties[runtime.pid].protocol
    shares = np.frombuffer(job, np.int64, offset=JOB_HEADER.size).reshape(-1, 2)
    result = await open_winners(runtime, shares, k, as_in_paper)
    await runtime.barrier()  # a peer may still need a message of ours
    _Transport(writer, RESULT).write(np.array(result, np.int64).tobytes())


async def _serve() -> None:
    from mpyc.asyncoro import MessageExchanger

    _new_runtime(0).SecInt(32)  # warms the imports up
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=0))
    exchangers: dict[int, Any] = {}
    while True:
        tag, size = FRAME.unpack(await reader.readexactly(FRAME.size))
        data = await reader.readexactly(size)
        if tag == JOB:
            own = JOB_HEADER.unpack_from(data)[0]
            runtime = _new_runtime(own)
            asyncio.get_running_loop().set_exception_handler(lambda *_: os._exit(1))
            for peer in set(range(len(PARTIES))) - {own}:
                exchangers[peer] = MessageExchanger(runtime, peer if peer > own else None)
                exchangers[peer].connection_made(_Transport(writer, peer))
            job = asyncio.create_task(_rank(runtime, data, writer))
            job.add_done_callback(asyncio.Task.result)
        else:
            exchangers[tag].data_received(data)
            if exchangers[tag].peer_pid not in (None, tag):
                return  # the peer claims another party's number


if __name__ == "__main__":
    asyncio.run(_serve())
