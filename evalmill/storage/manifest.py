"""The list of a store's parts. Replacing it is what makes a change count, in all tables at once.

A part's file never changes. Its name ends in a stamp: when it was written, and its checksum.
"""

import os
import re
import time
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Self

from evalmill.storage.damage import MISSING, Damage, checksum, seal, unseal

MANIFEST = "manifest.json"

Edits = Mapping[tuple[str, str], str | None]
"""For a table's name and a part, the part's new stamp, or None to remove it."""

_FILE_NAME = re.compile(r"([^/]+)/(.+)\.([0-9a-f]{16}-[0-9a-f]{8})\.parquet")
_SCRATCH = ".unfinished-part"


@dataclass(frozen=True)
class Manifest:
    tables: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each table's parts with their stamps, in the order in which they were first committed."""
    sweeps: int = 0
    """How often unlisted files were swept away, which a writer's newest may have been too."""

    @classmethod
    def decode(cls, content: bytes | None, where: str) -> Self:
        if content is None:
            raise Damage.of(where, MISSING)
        return cls(**unseal(content, where))

    @classmethod
    def of_files(cls, names: Iterable[str]) -> Self:
        """List the newest file of each part. Their order is lost, so that of their names stands."""
        found = sorted(match.groups() for match in map(_FILE_NAME.fullmatch, names) if match)
        return cls().edited({(table, part): stamp for table, part, stamp in found})

    def encode(self) -> bytes:
        return seal(self)

    def parts(self, table: str, under: Collection[str] | None = None) -> dict[str, str]:
        """Return a table's parts in order: all, or the parts `under` and those below them."""
        parts = sorted(self.tables.get(table, {}).items())
        if under is None:
            return dict(parts)
        folders = tuple(f"{part}/" for part in under)
        return {part: stamp for part, stamp in parts if f"{part}/".startswith(folders)}

    def sequence(self, table: str) -> dict[str, int]:
        """Number a table's parts by their first commit, which no machine's clock can reorder."""
        return {part: number for number, part in enumerate(self.tables.get(table, {}), 1)}

    def files(self) -> set[str]:
        return {
            file_name(table, part, stamp)
            for table, parts in self.tables.items()
            for part, stamp in parts.items()
        }

    def strays(self, names: Iterable[str], tables: Container[str]) -> list[str]:
        """Return the files that were written for a part of these tables, and are not listed."""
        listed = self.files()
        return [
            name
            for name in names
            if name.endswith(_SCRATCH)
            or (name not in listed and (match := _FILE_NAME.fullmatch(name)) and match[1] in tables)
        ]

    def files_dropped_by(self, later: "Manifest") -> list[str]:
        return [
            file_name(table, *entry)
            for table, parts in self.tables.items()
            if parts != (kept := later.tables.get(table, {}))
            for entry in parts.items() - kept.items()
        ]

    def edited(self, edits: Edits) -> Self:
        tables = {table: dict(parts) for table, parts in self.tables.items()}
        for (table, part), stamp in edits.items():
            if stamp:
                tables.setdefault(table, {})[part] = stamp
            else:
                tables.get(table, {}).pop(part, None)
        return replace(self, tables=tables)


def file_name(table: str, part: str, stamp: str) -> str:
    return f"{table}/{part}.{stamp}.parquet"


def parse_file_name(name: str) -> tuple[str, str, str]:
    """Return the table, the part and the stamp."""
    match = _FILE_NAME.fullmatch(name)
    assert match, name
    return match[1], match[2], match[3]


def sortable_id(now: datetime) -> str:
    """Return a new id that sorts by time within its second too, as a rebuilt manifest needs."""
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond * 4096 // 10**6:03x}{os.urandom(2).hex()[:3]}"


def scratch_name() -> str:
    return os.urandom(8).hex() + _SCRATCH


def new_stamp(path: Path) -> str:
    return f"{time.time_ns():016x}-{checksum(path)}"


def is_intact(path: Path) -> bool:
    """Return whether a part's file has the checksum that its name ends in."""
    return path.stem.endswith(checksum(path))
