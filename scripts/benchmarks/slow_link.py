"""A relay on loopback that delays every byte, as a distant link would. It does not limit bandwidth.

It has a process of its own, since in the caller's it would compete with Alice for the interpreter.
"""

import asyncio
import contextlib
import socket
import subprocess
import sys
import threading
import time

_BUFFER_BYTES = 1 << 22


class SlowLink:
    """Listens at `address` until the calling program ends."""

    def __init__(self, address: str, target: str, one_way_seconds: float) -> None:
        host, _, port = address.rpartition(":")
        with socket.create_server((host, int(port))) as listener:
            line = [sys.executable, "-P", __file__, str(listener.fileno()), target, str(one_way_seconds)]
            self._process = subprocess.Popen(
                line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, pass_fds=[listener.fileno()]
            )
        _running.append(self._process)

    @property
    def bytes_moved(self) -> int:
        assert self._process.stdin and self._process.stdout  # noqa: S101
        self._process.stdin.write(b"\n")
        return int(self._process.stdout.readline())


_running: list[subprocess.Popen[bytes]] = []
"""A relay ends when its input is closed, so that must outlive a `SlowLink` that nobody keeps."""


class _Relay:
    def __init__(self, target: str, delay: float) -> None:
        self.bytes_moved, self._target, self._delay = 0, target, delay

    async def serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._connect, sock=listener, limit=_BUFFER_BYTES)
        await server.serve_forever()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(2 * self._delay)  # TCP's own handshake
        host, _, port = self._target.rpartition(":")
        with contextlib.suppress(OSError), contextlib.closing(writer):
            far_reader, far_writer = await asyncio.open_connection(host, port, limit=_BUFFER_BYTES)
            for own in (writer, far_writer):
                own.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(64)

        async def deliver() -> None:
            with contextlib.suppress(OSError), contextlib.closing(writer):
                while (parcel := await in_flight.get())[1]:
                    await asyncio.sleep(parcel[0] - time.monotonic())
                    writer.write(parcel[1])
                    await writer.drain()

        delivering = asyncio.create_task(deliver())
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 20):
                self.bytes_moved += len(data)
                await in_flight.put((time.monotonic() + self._delay, data))
        await in_flight.put((0, b""))
        await delivering


if __name__ == "__main__":
    relay, listening = _Relay(sys.argv[2], float(sys.argv[3])), socket.socket(fileno=int(sys.argv[1]))
    threading.Thread(target=asyncio.run, args=(relay.serve(listening),), daemon=True).start()
    for _ in sys.stdin:
        print(relay.bytes_moved, flush=True)
