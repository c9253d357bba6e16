"""Opens the viewer in a browser, or tells the user how to reach it over SSH."""

from __future__ import annotations

import os
import socket
import sys
import threading
from collections.abc import Mapping

from netloupe.viewer.address import Listener, is_loopback


def has_browser(environment: Mapping[str, str] = os.environ, platform: str = sys.platform) -> bool:
    """Whether the user would see a browser opened on this machine. An editor that forwards URLs sets BROWSER."""
    if environment.get("BROWSER"):
        return True
    if any(environment.get(name) for name in ("SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY")):
        return False
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME")
    return platform in ("win32", "cygwin", "darwin") or any(environment.get(name) for name in displays)


def forwarding_hint(listener: Listener, environment: Mapping[str, str] = os.environ) -> str | None:
    """A message with the SSH command that forwards the port. `None` if the server does not listen on loopback."""
    if not is_loopback(listener.host):
        return None
    _, _, machine, ssh_port, *_ = [*environment.get("SSH_CONNECTION", "").split(), "", "", "", ""]
    user = environment.get("USER") or environment.get("USERNAME")
    login = f"{user}@" * bool(user) + (machine or socket.gethostname())
    option = f" -p {ssh_port}" * (ssh_port not in ("", "22"))
    host = f"[{listener.host}]" if ":" in listener.host else listener.host
    tunnel = f"ssh -N{option} -L {listener.port}:{host}:{listener.port} {login}"
    return f"There is no display here. On your own computer, run this and then open the address above:\n  {tunnel}"


def open_browser(url: str) -> bool:
    """Open a URL, and return False if there is no browser.

    A command in BROWSER may run until its window closes, so this waits for a second at most.
    """
    import webbrowser

    outcome: list[bool] = []
    thread = threading.Thread(target=lambda: outcome.append(webbrowser.open(url)), daemon=True)
    thread.start()
    thread.join(1)
    return outcome != [False]
