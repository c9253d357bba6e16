"""How paths and URLs are shown in output: a URL loses its password and its query."""

from __future__ import annotations

from netloupe.errors import ModelError


def is_address(location: str) -> bool:
    return "://" in location


def public_name(location: str) -> str:
    """A location in a form that is safe to print. For a URL that can't be parsed, only the scheme is shown."""
    if not is_address(location):
        return location
    from netloupe.storage.addresses import Address

    try:
        return str(Address.parse(location))
    except ModelError:
        return f"{location.partition('://')[0]}://…"
