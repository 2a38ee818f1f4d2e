"""Prepares a data set: calls the reader of its format, and leaves a complete folder or none."""

import errno
import shutil
from contextlib import ExitStack
from pkgutil import resolve_name

from macso.data.formats import FORMATS, Encoding
from macso.data.members import Members
from macso.data.prepared import Prepared
from macso.data.source import Source, content_digest
from macso.data.writer import Writer
from macso.system.errors import UserError
from macso.system.files import unless_read_only, write_json
from macso.system.locks import locked


def prepare(source: Source, device: str = "cpu") -> Prepared:
    """Return the prepared set, decoding it first if necessary. Its downloads must be in place."""
    if found := source.opened():
        return found
    clean, parent = (prepare(other) if other else None for other in (source.clean, source.parent))
    with locked(source.folder.with_name(f"{source.folder.name}.lock")):
        if not source.opened():  # another process may have prepared it in the meantime
            shutil.rmtree(source.folder, ignore_errors=True)
            source.folder.mkdir()
            try:
                _decode(source, clean, parent, device)
            except BaseException:
                shutil.rmtree(source.folder)
                raise
    return prepare(source)


def _check_weights(encoding: Encoding) -> None:
    """Refuse encoder files that changed since planning, and record the first digest seen."""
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
    """Run the reader. An error names the config key, the file and the member being read.

    A full disk is no fault of the data, so that error is raised unchanged.
    """
    origins, folder, channels = source.origins, source.folder, source.channels
    asked, framed_for = source.table, source.framed_for
    size = (source.image_size, source.image_size) if source.image_size else None
    reader = resolve_name(FORMATS["encoded" if source.encoding else origins[0].format].target)
    with ExitStack() as closing:
        out = Writer(folder, size, channels, clean, closing, asked=asked, framed_for=framed_for)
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
