"""A relay on loopback that delays every byte, as a distant link would. It does not limit bandwidth."""

import asyncio
import contextlib
import threading
import time

from scfe_core.config.value_types import split_address


class SlowLink:
    def __init__(self, address: str, target: str, one_way_seconds: float) -> None:
        self.bytes_moved = 0
        self._address, self._target, self._delay = address, target, one_way_seconds
        threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True).start()

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._connect, *split_address(self._address), limit=1 << 22)
        await server.serve_forever()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(2 * self._delay)  # TCP's own handshake
        with contextlib.suppress(OSError), contextlib.closing(writer):
            far_reader, far_writer = await asyncio.open_connection(
                *split_address(self._target), limit=1 << 22
            )
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(64)

        async def deliver() -> None:
            with contextlib.closing(writer):
                while (parcel := await in_flight.get())[1]:
                    await asyncio.sleep(parcel[0] - time.monotonic())
                    writer.write(parcel[1])
                    await writer.drain()

        delivering = asyncio.create_task(deliver())
        while data := await reader.read(1 << 20):
            self.bytes_moved += len(data)
            await in_flight.put((time.monotonic() + self._delay, data))
        await in_flight.put((0, b""))
        await delivering
