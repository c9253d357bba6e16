"""Finding the file to read: the one that the user opened, the model that it belongs to, or a model packed in it."""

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
    """The member that was chosen in each archive that contains the file, outermost first."""

    @property
    def name(self) -> str:
        """The model's name: its file's or, if it is a folder in an archive, that folder's."""
        if self.choices and detection.is_named(self.context.name, *self.format.main_files):
            return [self.choices[-1].archive, *self.choices[-1].chosen.path.split("/")][-2]
        return self.context.name


def identify(context: Context, depth: int = 0) -> Identified:
    budget.spend(budget.FILE + len(context.head) // 4, context.name)
    if cause := detection.failed_download(context):
        raise detection.UnknownFormatError(f"{context.name}: {cause}")
    if format := detection.detect(context):
        return Identified(format, context)
    if context.name in _SETTINGS_FILES and context.head_text.lstrip().startswith("{"):
        from netloupe.formats.folders import weights_beside

        owner = _context_for(context, weights_beside(context), context.folder)
        owner.opened_through = context.source
        return identify(owner, depth)
    if structure := detection.find_structure(context):
        owner = _context_for(context, structure, context.folder)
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
            found = identify(_context_for(context, member.open(), member.folder), depth + 1)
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
    """An archive is nested too deeply. The other members of the outer archive are still tried."""


def _context_for(context: Context, source: Source, folder: Folder) -> Context:
    return Context(
        source, folder, weights=context.weights, graph=context.graph, stages=context.stages, catalogs=context.catalogs
    )


def add_settings(context: Context, model: Model) -> None:
    """Add the settings in config.json to a file of weights alone, if it has one of Hugging Face's usual names."""
    if model.semantics is None and "model." in context.name:
        from netloupe.formats.hugging_face import config, names

        if names.usual_name(context.name):
            config.add_config(context, model)


def other_models(found: Identified) -> Iterator[Finding]:
    """Warn of other models in the same archives. Call this after reading, once the model's own files are known."""
    parts = {found.context.source, *found.context.companions}
    for archive, chosen, untried in found.choices:
        if others := [member.path for member in untried if member.has_model_name and _is_other_model(member, parts)]:
            message = f"{archive} holds {len(others) + 1:,} models. This is {chosen.path}"
            details: Details = {"count": len(others) + 1}
            yield Finding(
                "warning", "several-models", f"{message}; unpack it to see {list_some(others)}.", details=details
            )


def _is_other_model(member: Member, parts: set[Source]) -> bool:
    """Whether an archive member is another model, judged by its first bytes. A .npy file is taken to be input data."""
    try:
        source = member.open()
        if source in parts or source.name.lower().endswith(".npy"):
            return False
        return detection.detect(Context(BytesSource(source.name, source.head(HEAD_BYTES)))) is not None
    except ModelError:
        return False
