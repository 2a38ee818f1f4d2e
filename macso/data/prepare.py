"""Decodes a source once, into a folder that is whole or absent."""

import errno
import shutil
from contextlib import ExitStack
from pkgutil import resolve_name
from typing import Any

from macso.data.identity import Source, content_digest
from macso.data.members import Members
from macso.data.prepared import Prepared
from macso.data.sources import FORMATS, Encoding
from macso.data.writer import Writer
from macso.system.errors import UserError
from macso.system.files import unless_read_only, write_json
from macso.system.locks import locked


def prepare(source: Source, device: str = "cpu") -> Prepared:
    """The source's arrays, decoded now if they are not on disk. Downloads must be in place."""
    if found := source.opened():
        return found
    clean, parent = (prepare(one) if one else None for one in (source.clean, source.parent))
    with locked(source.folder.with_name(f"{source.folder.name}.lock")):
        if not source.opened():
            shutil.rmtree(source.folder, ignore_errors=True)
            source.folder.mkdir()
            try:
                _decode(source, clean, parent, device)
            except BaseException:
                shutil.rmtree(source.folder)
                raise
    return prepare(source)


def _check_weights(encoding: Encoding) -> None:
    present = encoding.content()
    if encoding.expected not in (None, present):
        raise UserError(
            f"the files of {encoding.name} are not those that this study started with. Start it "
            "again, and it trains anew on these."
        )
    if encoding.memo and not encoding.memo.exists():
        with unless_read_only():
            write_json(encoding.memo, present)


def _decode(source: Source, clean: Prepared | None, parent: Prepared | None, device: str) -> None:
    origins = source.origins
    size = (source.image_size, source.image_size) if source.image_size else None
    reader = resolve_name(FORMATS["encoded" if source.encoding else origins[0].format].target)
    with ExitStack() as closing:
        given: dict[str, Any] = {"asked": source.table, "framed_for": source.framed_for}
        out = Writer(source.folder, size, source.channels, clean, closing, **given)
        members: list[Members] = []
        try:
            if source.encoding:
                _check_weights(source.encoding)
                reader(parent, out, source.encoding, device)
            elif parent:
                reader(parent, out)
            else:
                members += [origin.members() for origin in origins]
                reader(members[0], out, *members[1:])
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
