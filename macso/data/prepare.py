"""Decodes a source once, into a folder that is whole or absent."""

import errno
import shutil
from contextlib import ExitStack
from pkgutil import resolve_name

from macso.data.identity import Source, content_digest
from macso.data.members import Members
from macso.data.prepared import Prepared
from macso.data.sources import FORMATS
from macso.data.writer import Writer
from macso.errors import UserError
from macso.locks import locked


def prepare(source: Source) -> Prepared:
    """The source's arrays, decoded now if they are not on disk. Downloads must be in place."""
    if found := Prepared.open(source.folder):
        return found
    parents = [prepare(parent) for parent in source.parents]
    with locked(source.folder.with_name(f"{source.folder.name}.lock")):
        if not Prepared.open(source.folder):
            shutil.rmtree(source.folder, ignore_errors=True)
            source.folder.mkdir()
            try:
                _decode(source, *parents)
            except BaseException:
                shutil.rmtree(source.folder)
                raise
    return prepare(source)


def _decode(source: Source, clean: Prepared | None = None, lender: Prepared | None = None) -> None:
    origins = source.origins
    size = (source.image_size, source.image_size) if source.image_size else None
    with ExitStack() as closing:
        out = Writer(source.folder, size, source.channels, clean, closing)
        if clean:
            out.classes, out.levels = clean.classes, clean.levels
            if clean.dtype == "uint8":
                out.size, out.channels = (clean.shape[0], clean.shape[1]), clean.shape[2]
        members: list[Members] = []
        try:
            members += [origin.members() for origin in origins]
            resolve_name(FORMATS[origins[0].format].target)(*([lender] if lender else members), out)
            if any(o.path and content_digest(o.files()) != o.content for o in origins):
                raise UserError("the files changed after the study was started; start it again")
            out.finish()
        except Exception as error:  # each decoder has its own errors for damaged input
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            reading = [(o, m.current) for o, m in zip(origins, members, strict=False) if m.current]
            origin, member = reading[-1] if reading else (origins[0], "")
            cause = error if isinstance(error, UserError) else f"cannot be read ({error})"
            where = [origin.place, origin.path, member, cause]
            raise UserError(": ".join(str(part) for part in where if part)) from None
