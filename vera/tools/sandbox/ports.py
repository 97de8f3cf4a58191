"""Joins the sandbox's loopback to the host's, one port at a time, so that commands on both sides reach each other."""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from vera.tools.sandbox import namespaces

Address = tuple[str, int]
MakeSocket = Callable[[socket.AddressFamily], socket.socket]

_LISTENING = "0A"
_HELPER_TIMEOUT = 10


def listeners(process: int) -> dict[str, set[Address]]:
    """The loopback addresses of each listening socket in a process's network, by the name that /proc gives it."""
    found: dict[str, set[Address]] = {}
    for table, loopback in (("tcp", "127.0.0.1"), ("tcp6", "::1")):
        with suppress(OSError):
            for row in map(str.split, Path(f"/proc/{process}/net/{table}").read_text().splitlines()[1:]):
                if row[3] == _LISTENING:
                    host, port = row[1].split(":")
                    hosts = {loopback, "127.0.0.1"} if int(host, 16) == 0 else {_decoded(host)}
                    found[f"socket:[{row[9]}]"] = {(host, int(port, 16)) for host in hosts}
    return found


def _decoded(host: str) -> str:
    words = (int(host[start : start + 8], 16).to_bytes(4, sys.byteorder) for start in range(0, len(host), 8))
    address = ip_address(b"".join(words))
    return str(getattr(address, "ipv4_mapped", None) or address)


def served_by(processes: Iterable[int], listening: dict[str, set[Address]]) -> set[Address]:
    found: set[Address] = set()
    for process in processes if listening else ():
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{process}/fd"):
                with suppress(OSError):
                    found |= listening.get(os.readlink(f"/proc/{process}/fd/{descriptor}"), set())
    return {address for address in found if ip_address(address[0]).is_loopback}


class Bridge:
    def __init__(self, first_process: int) -> None:
        self.first_process = first_process
        self._helper: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._inward: dict[Address, _Forward] = {}
        self._outward: dict[Address, _Forward] = {}

    def offer(self, *, inside: set[Address], outside: set[Address]) -> None:
        """Offer exactly these servers of the host's inside, and these of the sandbox's outside."""
        _keep(self._inward, inside, self._socket_inside, socket.socket)
        _keep(self._outward, outside, socket.socket, self._socket_inside)

    @property
    def offered_outside(self) -> set[Address]:
        return set(self._outward)

    def close(self) -> None:
        self.offer(inside=set(), outside=set())
        if self._helper:
            helper, channel = self._helper
            channel.close()
            helper.kill()
            helper.wait()

    def _socket_inside(self, family: socket.AddressFamily) -> socket.socket:
        if self._helper is None:
            ours, theirs = socket.socketpair()
            ours.settimeout(_HELPER_TIMEOUT)
            with theirs:  # the helper ends when Vera's side closes
                words = [sys.executable, "-IS", namespaces.__file__, "sockets", f"/proc/{self.first_process}/ns/net"]
                quiet = subprocess.DEVNULL
                helper = subprocess.Popen(
                    words, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, start_new_session=True
                )
            self._helper = helper, ours
        self._helper[1].send(bytes([family]))
        for descriptor in socket.recv_fds(self._helper[1], 1, 1)[1]:
            return socket.socket(fileno=descriptor)
        raise ConnectionError


def _keep(forwards: "dict[Address, _Forward]", wanted: set[Address], near: MakeSocket, far: MakeSocket) -> None:
    for address in forwards.keys() - wanted:
        forwards.pop(address).close()
    for address in wanted - forwards.keys():
        with suppress(OSError):  # the port is taken on that side
            forwards[address] = _Forward(address, near, far)


class _Forward:
    """Listens on the near side, and passes each connection to the same address on the far side."""

    def __init__(self, address: Address, near: MakeSocket, far: MakeSocket) -> None:
        self._address, self._far = address, far
        self._family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self._loop = asyncio.get_running_loop()
        self._connections: set[asyncio.Task[None]] = set()
        self._listener = near(self._family)
        try:
            self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._listener.bind(address)
            self._listener.listen()
        except OSError:
            self._listener.close()
            raise
        self._listener.setblocking(False)
        self._loop.add_reader(self._listener, self._accept)

    def close(self) -> None:
        self._loop.remove_reader(self._listener)
        self._listener.close()
        for connection in self._connections:
            connection.cancel()

    def _accept(self) -> None:
        with suppress(OSError):
            connection = self._loop.create_task(self._serve(self._listener.accept()[0]))
            self._connections.add(connection)
            connection.add_done_callback(self._connections.discard)

    async def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError), self._far(self._family) as server:
            client.setblocking(False)
            server.setblocking(False)
            await self._loop.sock_connect(server, self._address)
            await asyncio.gather(self._pass_on(client, server), self._pass_on(server, client))

    async def _pass_on(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := await self._loop.sock_recv(source, 2**16):
                await self._loop.sock_sendall(sink, data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
