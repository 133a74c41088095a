"""A proxy on loopback that makes a server seem further away. It adds delay, and limits no bandwidth."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LOOPBACK = "127.0.0.1"


@contextmanager
def delaying_proxy(port: int, round_trip_seconds: float) -> Iterator[int]:
    """Gives the port that leads to `port`."""
    loop = asyncio.new_event_loop()

    async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError):
            while data := await source.read(1 << 20):
                loop.call_later(round_trip_seconds / 2, sink.write, data)
        loop.call_later(round_trip_seconds, sink.close)

    async def connect(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection(_LOOPBACK, port)
        await asyncio.gather(carry(from_client, to_server), carry(from_server, to_client))

    server = loop.run_until_complete(asyncio.start_server(connect, _LOOPBACK, 0))
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()
