"""What to call a path or an address in output: an address loses its password and its query."""

from __future__ import annotations

from netloupe.errors import ModelError


def is_address(location: str) -> bool:
    return "://" in location


def public_name(location: str) -> str:
    """A path stays as it is. Of an address that can't be parsed only the scheme is shown."""
    if not is_address(location):
        return location
    from netloupe.storage.addresses import Address

    try:
        return str(Address.parse(location))
    except ModelError:
        return f"{location.partition('://')[0]}://…"
