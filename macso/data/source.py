"""Describes what a data set is made from, and names it by its content.

An `Origin` is a group of files. A `Source` is one or more origins with the settings by which they
are decoded. Its name is part of every run's name, and of the folder in which it is prepared.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from macso.data.formats import FORMATS, Columns, Download, Encoding
from macso.data.members import Members, locate
from macso.data.prepared import Prepared
from macso.migrations.sources import with_present_names
from macso.system.errors import UserError
from macso.system.files import digest, file_digest, read_json, unless_read_only, write_json

# The fields of an Origin that planning fills in by reading a user's files.
SURVEYED = ("decoding_variant", "classes", "rows", "grouped", "columns")
# The name of a prepared table's folder ends in this. Release 0.2.0 stored no schema in its folders.
TABLE_LAYOUT = "schema"


@dataclass(frozen=True)
class Origin:
    """The files of one format: a user's own files at ``path``, or else ``downloads``."""

    format: str
    content: str  # a digest of the published checksums, or of the user's files
    place: str  # the config key that names the files, for error messages
    path: Path | None = None
    downloads: dict[Path, Download] = field(default_factory=dict)
    reader: str | None = None  # a digest of the reader's code; None if it acts as in release 0.1.0
    # A word such as "deep", for files that an earlier release read in another way than today.
    decoding_variant: str | None = None
    size: int = 0  # in bytes
    classes: int = 0  # 0 if unknown
    rows: int = 0  # of a table's training file; 0 if unknown
    grouped: bool = False  # whether it is a table with a `group`, or with copies of a row
    columns: tuple[tuple[str, str], ...] = ()  # each table column's name, and how it is read

    def files(self) -> dict[str, Path]:
        """Return the files on disk, by their names within the data set."""
        if self.path is None:
            return {path.name: path for path in self.downloads}
        if not self.path.exists():
            raise UserError(f"{self.path} does not exist")
        return locate(self.path, FORMATS[self.format])

    def members(self) -> Members:
        """Return the files for a reader, with those inside archives listed singly."""
        return Members(self.files(), FORMATS[self.format].members, self.path)


@dataclass(frozen=True)
class Source:
    """A data set that can be prepared: its files, and the settings for decoding them."""

    origins: tuple[Origin, ...]
    data_dir: Path
    image_size: int | None = None
    channels: int | None = None
    clean: "Source | None" = None  # the set that a shifted or OOD set is compared with
    parent: "Source | None" = None  # the set that this is encoded from, or is the test split of
    table: Columns | None = None
    framed_for: str | None = None  # the timm network for which its images are resized and cropped
    encoding: Encoding | None = None

    @property
    def parents(self) -> list["Source"]:
        """Return the sets that must be prepared before this set."""
        return [source for source in (self.clean, self.parent) if source]

    @cached_property
    def name(self) -> str:
        """Return the format and a digest of the content and settings. Paths do not count."""
        if self.encoding and self.parent:
            encoding = self.encoding
            rest: list[object] = [] if encoding.prompt is None else [encoding.prompt]
            rest += [{"tokens": True}] if encoding.fine_tuned else []
            return f"encoded-{digest(self.parent.name, encoding.name, encoding.variant, *rest)}"
        contents = [(origin.content, 1) for origin in self.origins]  # stored names include the 1
        clean = self.clean and self.clean.name
        values: list[object] = [contents, self.image_size, self.channels, clean]
        if self.table or self.framed_for:
            values += [self.table and asdict(self.table), self.framed_for]
        return f"{self.origins[0].format}-{digest(*values)}"

    @cached_property
    def decoding(self) -> str | None:
        """Return a digest of how the set is decoded, or None if that is as in release 0.1.0."""
        parts = [part for o in self.origins for part in (o.reader, o.decoding_variant)]
        parts.append(self.clean.decoding if self.clean else None)
        parts += [self.parent.decoding] if self.parent else []
        return digest(parts) if any(parts) else None

    @property
    def raw(self) -> "Source":
        """Return the set before its encoder, if it has one."""
        return self.parent if self.encoding and self.parent else self

    @property
    def is_tokenized(self) -> bool:
        """Return whether its rows are the token ids of a text model that the runs fine-tune."""
        return bool(self.encoding and self.encoding.fine_tuned)

    @property
    def grouped(self) -> bool:
        """Return whether its intervals must draw whole groups of rows."""
        return self.raw.origins[0].grouped or bool(self.raw.table and self.raw.table.group)

    @property
    def folder(self) -> Path:
        """Return the folder in which the set is prepared."""
        layout = TABLE_LAYOUT if (self.raw.clean or self.raw).table else None
        name = "-".join(filter(None, (self.name, self.decoding, layout)))
        return self.data_dir / "prepared" / name

    def under(self, data_dir: Path) -> "Source":
        """Return the same set, to be prepared in another folder."""
        clean, parent = (other and other.under(data_dir) for other in (self.clean, self.parent))
        return replace(self, data_dir=data_dir, clean=clean, parent=parent)

    def opened(self) -> Prepared | None:
        """Return the prepared set, or None if it is missing or was made by other encoder files."""
        found = Prepared.open(self.folder)
        expected = self.encoding and self.encoding.expected
        return None if found and expected and found.weights != expected else found

    @property
    def is_prepared(self) -> bool:
        return self.opened() is not None

    @property
    def downloads(self) -> dict[Path, Download]:
        """Return the downloads that the set reads itself, without its parents' downloads."""
        origins = () if self.encoding else self.origins
        return {path: file for origin in origins for path, file in origin.downloads.items()}

    @property
    def is_available(self) -> bool:
        """Return whether the set is prepared, or could be prepared without a download."""
        if self.is_prepared:
            return True
        paths = [*self.downloads, *(origin.path for origin in self.origins if origin.path)]
        return all(map(Path.exists, paths)) and all(parent.is_available for parent in self.parents)

    def lineage(self) -> list["Source"]:
        """Return the sets that this set is made from, in the order to prepare them, then itself.

        A set that is already prepared needs none of its parents.
        """
        parents = [] if self.is_prepared else self.parents
        return [source for parent in parents for source in parent.lineage()] + [self]


def content_digest(files: dict[str, Path]) -> str:
    """Return a digest of the files' contents and names. The name of a lone file does not count."""
    return digest([file_digest(path) for path in files.values()], len(files) > 1 and list(files))


def measured(
    origin: Origin, memo: Path | None, survey: Callable[[Origin], Origin], table: Columns | None
) -> Origin:
    """Return the origin with its content's digest, and with what ``survey`` finds in its files.

    The result is cached in the JSON file ``memo``, and the files are read again only if their sizes
    or times change. If the files are gone, the cached result is returned, so that a report can be
    rebuilt without them.
    """
    assert origin.path
    found = read_json(memo) if memo and memo.exists() else {}
    is_valid = isinstance(found, dict) and all(isinstance(x, dict) for x in found.values())
    seen, here = found if is_valid else {}, digest(str(origin.path))
    if not origin.path.exists():
        # Copied results recorded the files under another path. That serves if it is unambiguous.
        known = [seen[here]] if here in seen else list(seen.values())
        if len({entry["content"] for entry in known}) == 1:
            return _with_memo_entry(origin, known[0])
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
        if memo and is_valid:
            with unless_read_only():
                write_json(memo, seen)
    return _with_memo_entry(origin, seen[here])


def _with_memo_entry(origin: Origin, entry: dict[str, Any]) -> Origin:
    """Return the origin with the fields that an entry of the cache holds."""
    fields = {key: value for key, value in with_present_names(entry).items() if key != "state"}
    return replace(origin, **fields)
