"""The requests that list, open, close and resize models."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from netloupe.errors import ModelError
from netloupe.viewer.calls import Call, Handler, RequestError

if TYPE_CHECKING:
    from netloupe.viewer.opened import OpenModel
    from netloupe.viewer.session import Session

_SCHEMES = ("http://", "https://", "s3://", "hf://")


class _Address(msgspec.Struct):
    address: str


class _Batch(msgspec.Struct):
    batch: str


class _Inputs(msgspec.Struct):
    inputs: dict[str, list[int | str | None]]


def models(call: Call) -> object:
    session = call.session
    return {
        "models": [opened.entry() for opened in session.models],
        "watching": session.watch,
        "overlay": session.overlay and session.overlay.name,
    }


def open_address(call: Call) -> object:
    """The page may name a remote file, but never one of this machine."""
    address = call.params(_Address).address.strip()
    if not address.startswith(_SCHEMES) or "::" in address.replace("[::", "["):  # fsspec chains addresses with ::
        raise RequestError(f"An address starts with {', '.join(_SCHEMES[:-1])} or {_SCHEMES[-1]}.")
    return _open_each(call.session, [address])


def open_batch(call: Call) -> object:
    return _open_each(call.session, call.session.uploads.take(call.params(_Batch).batch))


def open_example(call: Call) -> object:
    from netloupe.example import write_example

    return _open_each(call.session, [write_example(call.session.uploads.new_folder())])


def _open_each(session: Session, sources: list[Path] | list[str]) -> object:
    """Open the files that are models. The others must turn out to be their companions, or are reported."""
    tried: list[OpenModel] = []
    used: set[Path] = set()
    for source in sources:
        if source not in used:
            tried.append(session.open(source, catalogs=session.catalogs))
            try:
                used.update(tried[-1].graph().model.files)
            except ModelError:
                continue
    files = [set(each.model.files if each.model else ()) for each in tried]
    kept = [
        each
        for each, own in zip(tried, files, strict=True)
        if each.model and not any(set() < own < other for other in files)
    ]
    errors = [session.uploads.without_folder(each.error) for each in tried if each.error and each.source not in used]
    for each in tried:
        if each not in kept:
            session.forget(each)
        elif each.model:
            each.name = each.model.name
    if not kept:
        raise RequestError("\n".join(errors[:3]) or "No file has arrived.")
    return {"opened": [each.id for each in kept], "errors": errors}


def close(call: Call) -> None:
    call.session.forget(call.open_model)


def inputs(call: Call) -> None:
    call.open_model.resize(call.params(_Inputs).inputs)


REQUESTS: Mapping[str, Handler] = {
    "models": models,
    "open": open_address,
    "open-batch": open_batch,
    "example": open_example,
    "close": close,
    "inputs": inputs,
}
