"""`python proxy.py PORT TO_PORT SECONDS`: a loopback relay that adds a delay to each round trip."""

import select
import socket
import sys
import time
from collections import deque
from contextlib import suppress


def relay(port, to_port, seconds):
    listener = socket.create_server(("127.0.0.1", port), backlog=1024)
    poller, ends, held = select.epoll(), {}, deque()
    poller.register(listener, select.EPOLLIN)
    print("relaying", flush=True)

    def pass_on(to, data):
        with suppress(OSError):
            to.sendall(data) if data else to.shutdown(socket.SHUT_RDWR)

    while True:
        # Epoll's own timeout is in whole milliseconds.
        select.select([poller], [], [], max(0, held[0][0] - time.monotonic()) if held else None)
        for descriptor, _ in poller.poll(0):
            if descriptor == listener.fileno():
                client, server = (
                    listener.accept()[0],
                    socket.create_connection(("127.0.0.1", to_port)),
                )
                for end, other in ((client, server), (server, client)):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    ends[end.fileno()] = end, other, end is client
                    poller.register(end, select.EPOLLIN)
                continue
            end, other, is_client = ends[descriptor]
            data = b""
            with suppress(OSError):
                data = end.recv(1 << 16)
            if not data:
                poller.unregister(descriptor)
                del ends[descriptor]
            if is_client:
                held.append((time.monotonic() + seconds, other, data))
            else:
                pass_on(other, data)
        while held and held[0][0] <= time.monotonic():
            pass_on(*held.popleft()[1:])


if __name__ == "__main__":
    relay(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
