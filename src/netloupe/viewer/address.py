"""Binds the server's socket, and decides which hosts and origins it accepts.

This module is cheap to import, since it is needed before the URL is printed.
"""

from __future__ import annotations

import errno
import ipaddress
import os
import socket
from collections.abc import Iterable
from dataclasses import dataclass

LOOPBACK = "127.0.0.1"
USUAL_PORTS = (8080, 8081, 0)


class AddressError(OSError):
    """The server can't listen on the given host and port."""


@dataclass(frozen=True)
class Listener:
    """A bound socket. Browsers may connect at once, and are answered when the server starts."""

    socket: socket.socket
    host: str
    port: int
    token: str | None
    allowed_hosts: frozenset[str]

    @property
    def url(self) -> str:
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.host, self.host)
        host = f"[{host}]" if ":" in host else host
        return f"http://{host}:{self.port}/" + (f"?token={self.token}" if self.token else "")

    def accepts(self, host: str, origin: str | None) -> bool:
        """Whether a request's Host and Origin headers are this server's own.

        Any port will do in Host, since a tunnel may change it.
        """
        if not self._is_own_name(_without_port(host)):
            return False
        if origin is None:
            return True
        site = origin.partition("://")[2].lower()
        return site == host.lower() or _without_port(site) in self.allowed_hosts

    def _is_own_name(self, name: str) -> bool:
        if is_loopback(name) or name == self.host.lower() or name in self.allowed_hosts:
            return True
        # An attacker's site can point its domain at this machine (DNS rebinding), but can't use an IP address.
        return not is_loopback(self.host) and (_ip_address(name) is not None or name == socket.gethostname().lower())


def listen(
    host: str = LOOPBACK, port: int | None = None, *, token: bool = True, allowed_hosts: Iterable[str] = ()
) -> Listener:
    """Bind `port`. Without one, try 8080, then 8081, then any free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in USUAL_PORTS if port is None else (port,):
        try:
            bound = socket.create_server((host, candidate), family=family, backlog=128)
            break
        except (OSError, OverflowError, TypeError) as error:
            if port is not None or candidate == USUAL_PORTS[-1]:
                raise AddressError(_refusal(host, candidate, error)) from None
    # Accepted sockets inherit this option. Without it, each response waits 40 ms between its headers and its body.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    names = frozenset(_without_port(name) for name in allowed_hosts)
    return Listener(bound, host, bound.getsockname()[1], os.urandom(16).hex() if token else None, names)


def is_loopback(host: str) -> bool:
    number = _ip_address(host)
    return host.lower() == "localhost" if number is None else number.is_loopback


def _refusal(host: str, port: int, error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        return f"port {port} of {host} is in use. Choose another, or name none to get a free one"
    return f"can't listen on {host}, port {port}: {os.strerror(code) if code and code > 0 else error}"


def _ip_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _without_port(site: str) -> str:
    return (site[1:].partition("]")[0] if site.startswith("[") else site.partition(":")[0]).lower()
