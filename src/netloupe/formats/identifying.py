"""From the file that the user opened to the one to read: itself, the model that it belongs to, or one packed in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from netloupe import budget, limits
from netloupe.errors import ModelError
from netloupe.formats import detection
from netloupe.formats.context import HEAD_BYTES, Context
from netloupe.formats.format import Format
from netloupe.model import Details, Finding, Model
from netloupe.model.text import list_some
from netloupe.storage import BytesSource, Folder, Source

if TYPE_CHECKING:
    from netloupe.storage.archives import Member

_SETTINGS_FILES = ("config.json", "adapter_config.json", "model_index.json")  # of a Hugging Face folder


class _Choice(NamedTuple):
    archive: str
    chosen: Member
    untried: Sequence[Member]


class Identified(NamedTuple):
    format: Format
    context: Context
    choices: tuple[_Choice, ...] = ()
    """One for each archive that the file lies in."""

    @property
    def name(self) -> str:
        """The file's or, where an archive holds a model that is a folder, that folder's."""
        if self.choices and detection.is_named(self.context.name, *self.format.main_files):
            return [self.choices[-1].archive, *self.choices[-1].chosen.path.split("/")][-2]
        return self.context.name


def identify(context: Context, depth: int = 0) -> Identified:
    budget.spend(budget.FILE + len(context.head) // 4, context.name)
    if cause := detection.impostor(context):
        raise detection.UnknownFormatError(f"{context.name}: {cause}")
    if format := detection.detect(context):
        return Identified(format, context)
    if context.name in _SETTINGS_FILES and context.head_text.lstrip().startswith("{"):
        from netloupe.formats.folders import weights_beside

        owner = _moved(context, weights_beside(context), context.folder)
        owner.opened_through = context.source
        return identify(owner, depth)
    if structure := detection.find_structure(context):
        owner = _moved(context, structure, context.folder)
        owner.opened_through = context.source
        if format := detection.detect(owner):
            return Identified(format, owner)
    return _identify_packed(context, depth)


def _identify_packed(context: Context, depth: int) -> Identified:
    from netloupe.storage.archives import is_archive, unpack

    if not is_archive(context.source):
        raise detection.not_a_model(context)
    if depth == limits.ARCHIVE_NESTING.most:
        raise _TooDeepError(f"{context.name}: beyond {limits.ARCHIVE_NESTING}. Unpack the outer archive.")
    members = unpack(context.source, context.folder)
    candidates, too_deep = members[: limits.ARCHIVE_CANDIDATES.most], None
    for index, member in enumerate(candidates):
        try:
            found = identify(_moved(context, member.open(), member.folder), depth + 1)
            return found._replace(choices=(_Choice(context.name, member, candidates[index + 1 :]), *found.choices))
        except _TooDeepError as error:
            too_deep = error
        except detection.UnknownFormatError:
            continue
    if len(members) > len(candidates):
        raise detection.UnknownFormatError(
            f"{context.name}: no model was found within {limits.ARCHIVE_CANDIDATES}. Unpack it, and name the model."
        )
    paths = [member.path for member in members]
    raise too_deep or (detection.no_model_inside(context, paths) if paths else detection.not_a_model(context))


class _TooDeepError(detection.UnknownFormatError):
    """Its neighbours in the archive are still tried."""


def _moved(context: Context, source: Source, folder: Folder) -> Context:
    return Context(
        source, folder, weights=context.weights, graph=context.graph, stages=context.stages, catalogs=context.catalogs
    )


def add_settings(context: Context, model: Model) -> None:
    """Give bare weights under one of Hugging Face's usual names the settings in the config.json beside them."""
    if model.semantics is None and "model." in context.name:
        from netloupe.formats.hugging_face import config, names

        if names.usual_name(context.name):
            config.add_config(context, model)


def other_models(found: Identified) -> Iterator[Finding]:
    """To be asked after reading, when it is known which files are parts of the model."""
    parts = {found.context.source, *found.context.companions}
    for archive, chosen, untried in found.choices:
        if others := [member.path for member in untried if member.has_model_name and _is_other_model(member, parts)]:
            message = f"{archive} holds {len(others) + 1:,} models. This is {chosen.path}"
            details: Details = {"count": len(others) + 1}
            yield Finding(
                "warning", "several-models", f"{message}; unpack it to see {list_some(others)}.", details=details
            )


def _is_other_model(member: Member, parts: set[Source]) -> bool:
    """Only its start is unpacked. A bare array is an example input more often than a model."""
    try:
        source = member.open()
        if source in parts or source.name.lower().endswith(".npy"):
            return False
        return detection.detect(Context(BytesSource(source.name, source.head(HEAD_BYTES)))) is not None
    except ModelError:
        return False
