"""What a data set is made from, and its name by content."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from macso.data.members import Members, locate
from macso.data.prepared import Prepared
from macso.data.sources import FORMATS, Columns, Download, Encoding
from macso.migrations.sources import with_present_names
from macso.system.errors import UserError
from macso.system.files import digest, file_digest, read_json, unless_read_only, write_json

SURVEYED = (
    "decoding_variant",
    "classes",
    "grouped",
    "columns",
)  # what planning learns by reading a user's files
# Ends the name of a prepared table's folder. Those of 0.2.0 have no such ending, and no schema.
TABLE_LAYOUT = "schema"


@dataclass(frozen=True)
class Origin:
    """Files of one format: the user's own at ``path``, or else ``downloads``."""

    format: str
    content: str  # a digest of the published checksums, or of the user's files
    place: str  # where the config names it
    path: Path | None = None
    downloads: dict[Path, Download] = field(default_factory=dict)
    reader: str | None = None  # names the code that reads it, unless that is the first release's
    # Such as "deep". An earlier release read those files in another way, and the rest as today.
    decoding_variant: str | None = None
    size: int = 0  # in bytes
    classes: int = 0  # 0 if unknown
    grouped: bool = False  # whether it is a table with a `group`, or with copies of a row
    columns: tuple[tuple[str, str], ...] = ()  # of a table: each one's name, and how it is read

    def files(self) -> dict[str, Path]:
        if self.path is None:
            return {path.name: path for path in self.downloads}
        if not self.path.exists():
            raise UserError(f"{self.path} does not exist")
        return locate(self.path, FORMATS[self.format])

    def members(self) -> Members:
        return Members(self.files(), FORMATS[self.format].members, self.path)


@dataclass(frozen=True)
class Source:
    """Arrays that can be prepared. A shifted or OOD set names its ``clean`` set."""

    origins: tuple[Origin, ...]
    data_dir: Path
    image_size: int | None = None
    channels: int | None = None
    clean: "Source | None" = None
    parent: "Source | None" = None  # the set that this is encoded from, or is the test split of
    table: Columns | None = None
    framed_for: str | None = None  # the timm network to whose input its images are cut
    encoding: Encoding | None = None

    @property
    def parents(self) -> list["Source"]:
        """Those that must be prepared first."""
        return [source for source in (self.clean, self.parent) if source]

    @cached_property
    def name(self) -> str:
        """By content. The 1 keeps the names of stored runs."""
        made_from = [(origin.content, 1) for origin in self.origins]
        values: list[Any] = [
            made_from,
            self.image_size,
            self.channels,
            self.clean and self.clean.name,
        ]
        if self.table or self.framed_for:
            values += [self.table and asdict(self.table), self.framed_for]
        if self.encoding and self.parent:
            encoding = self.encoding
            prompt = [] if encoding.prompt is None else [encoding.prompt]
            return f"encoded-{digest(self.parent.name, encoding.name, encoding.variant, *prompt)}"
        return f"{self.origins[0].format}-{digest(*values)}"

    @cached_property
    def decoding(self) -> str | None:
        """Names how it is decoded, unless that is as in the first release."""
        parts = [part for o in self.origins for part in (o.reader, o.decoding_variant)]
        parts.append(self.clean.decoding if self.clean else None)
        parts += [self.parent.decoding] if self.parent else []
        return digest(parts) if any(parts) else None

    @property
    def raw(self) -> "Source":
        """Return the set before its encoder, if it has one."""
        return self.parent if self.encoding and self.parent else self

    @property
    def grouped(self) -> bool:
        """Return whether its intervals must draw whole groups of rows."""
        return self.raw.origins[0].grouped or bool(self.raw.table and self.raw.table.group)

    @property
    def folder(self) -> Path:
        layout = TABLE_LAYOUT if (self.raw.clean or self.raw).table else None
        name = "-".join(filter(None, (self.name, self.decoding, layout)))
        return self.data_dir / "prepared" / name

    def under(self, data_dir: Path) -> "Source":
        """Return the same set, to be prepared in another folder."""
        clean, parent = (one and one.under(data_dir) for one in (self.clean, self.parent))
        return replace(self, data_dir=data_dir, clean=clean, parent=parent)

    def opened(self) -> Prepared | None:
        found, expected = Prepared.open(self.folder), self.encoding and self.encoding.expected
        return None if found and expected and found.weights != expected else found

    @property
    def is_prepared(self) -> bool:
        return self.opened() is not None

    @property
    def downloads(self) -> dict[Path, Download]:
        """That it reads itself."""
        origins = () if self.encoding else self.origins
        return {path: file for origin in origins for path, file in origin.downloads.items()}

    @property
    def at_hand(self) -> bool:
        """Whether it is prepared, or could be without a download."""
        if self.is_prepared:
            return True
        paths = [*self.downloads, *(origin.path for origin in self.origins if origin.path)]
        return all(path.exists() for path in paths) and all(one.at_hand for one in self.parents)

    def lineage(self) -> list["Source"]:
        """Those that must be prepared for it to be, and then itself."""
        earlier = [] if self.is_prepared else [s for one in self.parents for s in one.lineage()]
        return [*earlier, self]


def content_digest(files: dict[str, Path]) -> str:
    """Where the files lie does not count, nor the name of a lone archive."""
    return digest([file_digest(path) for path in files.values()], len(files) > 1 and list(files))


def measured(
    origin: Origin, memo: Path | None, survey: Callable[[Origin], Origin], table: Columns | None
) -> Origin:
    """Return the origin with its content's digest, and with what ``survey`` finds in its files.

    Given a memo, the files are read again only once they are touched. If they are gone, the result
    is what was last seen, so that a report can be rebuilt without them.
    """
    assert origin.path
    found = read_json(memo) if memo and memo.exists() else {}
    is_ours = isinstance(found, dict) and all(isinstance(x, dict) for x in found.values())
    seen, here = found if is_ours else {}, digest(str(origin.path))
    if not origin.path.exists():
        # Results that were copied know the source from another place, but it must be only one.
        known = [seen[here]] if here in seen else list(seen.values())
        if len({entry["content"] for entry in known}) == 1:
            return _as_seen(origin, known[0])
    files = origin.files()
    stats = {name: path.stat() for name, path in files.items()}
    times = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()]
    state = digest(times, origin.reader, table and asdict(table), SURVEYED)
    if seen.get(here, {}).get("state") != state:
        surveyed = survey(origin)
        seen[here] = {
            "state": state,
            "content": content_digest(files),
            "size": sum(stat.st_size for stat in stats.values()),
            **{name: getattr(surveyed, name) for name in SURVEYED},
        }
        if memo and is_ours:
            with unless_read_only():
                write_json(memo, seen)
    return _as_seen(origin, seen[here])


def _as_seen(origin: Origin, entry: dict[str, Any]) -> Origin:
    return replace(
        origin, **{key: value for key, value in with_present_names(entry).items() if key != "state"}
    )
