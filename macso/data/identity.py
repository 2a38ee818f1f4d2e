"""What a data set is made from, and its name by content."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from macso.data.members import locate
from macso.data.prepared import Prepared
from macso.data.sources import FORMATS, Download
from macso.errors import UserError
from macso.files import digest, file_digest, read_json, write_json


@dataclass(frozen=True)
class Origin:
    """Files of one format: the user's own at ``path``, or else ``downloads``."""

    format: str
    content: str  # a digest of the published checksums, or of the user's files
    place: str  # where the config names it
    path: Path | None = None
    downloads: dict[Path, Download] = field(default_factory=dict)
    reader: int | str = 1  # names the code that reads it
    size: int = 0  # in bytes

    def files(self) -> dict[str, Path]:
        if self.path is None:
            return {path.name: path for path in self.downloads}
        if not self.path.exists():
            raise UserError(f"{self.path} does not exist")
        return locate(self.path, FORMATS[self.format])


@dataclass(frozen=True)
class Source:
    """Arrays that can be prepared. A shifted test set names its ``clean`` set."""

    origins: tuple[Origin, ...]
    data_dir: Path
    image_size: int | None = None
    channels: int | None = None
    clean: "Source | None" = None

    @cached_property
    def name(self) -> str:
        made_from = [(origin.content, origin.reader) for origin in self.origins]
        clean = self.clean and self.clean.name
        return (
            f"{self.origins[0].format}-{digest(made_from, self.image_size, self.channels, clean)}"
        )

    @property
    def folder(self) -> Path:
        return self.data_dir / "prepared" / self.name

    @property
    def at_hand(self) -> bool:
        """Whether it is prepared, or could be without a download."""
        if Prepared.open(self.folder):
            return True
        paths = [path for o in self.origins for path in ([o.path] if o.path else o.downloads)]
        return all(path.exists() for path in paths) and (not self.clean or self.clean.at_hand)


def content_digest(files: dict[str, Path]) -> str:
    """Where the files lie does not count, nor the name of a lone archive."""
    return digest([file_digest(path) for path in files.values()], len(files) > 1 and list(files))


def measured(origin: Origin, memo: Path | None) -> Origin:
    """With the digest and size of its files. Given a memo, they are read only once touched.

    If they are gone, the digest is the one last seen, so that tables can be rebuilt without them.
    """
    assert origin.path
    seen, here = (memo and read_json(memo)) or {}, digest(str(origin.path))
    if not origin.path.exists():
        # Results that were copied know the source from another place, but it must be only one.
        known = [seen[here]] if here in seen else list(seen.values())
        if len({entry["content"] for entry in known}) == 1:
            return replace(origin, content=known[0]["content"], size=known[0].get("size", 0))
    files = origin.files()
    stats = {name: path.stat() for name, path in files.items()}
    state = digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()])
    size = sum(stat.st_size for stat in stats.values())
    if seen.get(here, {}).get("state") != state:
        seen[here] = {"state": state, "content": content_digest(files), "size": size}
        if memo:
            write_json(memo, seen)
    return replace(origin, content=seen[here]["content"], size=size)
