"""Brings a store that an earlier evalmill wrote up to date, when it is opened.

To add a table or a column, declare it: older rows read the column as null. For any other change,
append a step to `MIGRATIONS`. A step must be safe to repeat, since a kill may cut it short.

`format.json` records the format and the columns. An evalmill that lacks either is refused: it
would misread the store, or lose the column whenever it rewrote a part.
"""

from collections.abc import Callable
from contextlib import closing

import orjson

from evalmill.core.errors import FileError
from evalmill.core.jsonio import dumps
from evalmill.storage import engine
from evalmill.storage.catalog import tables
from evalmill.storage.damage import DAMAGED, Damage
from evalmill.storage.folder import Folder
from evalmill.storage.manifest import MANIFEST, Manifest
from evalmill.storage.snapshot import Snapshot
from evalmill.storage.tables.logs import INGEST_LOCK, INGESTED_FILES, INGESTED_TABLES
from evalmill.storage.transaction import Transaction

HASHED_STAND_INS = "hashed-stand-ins"
"""An empty file that marks a store whose logs were redacted before stand-ins were permuted."""

_FORMAT = "format.json"
_UPGRADE = "Upgrade evalmill."


def drop_unrecorded_ingests(folder: Folder) -> None:
    """Delete the rows of ingests that `ingested_files` lacks. Nothing else may be ingesting."""
    with (
        Snapshot(folder) as snapshot,
        closing(Transaction(folder)) as change,
        engine.connect() as connection,
    ):
        ids = f"select distinct ingest_id from ({snapshot.select(INGESTED_FILES)})"
        recorded = {ingest_id for (ingest_id,) in connection.execute(ids).fetchall()}
        is_recorded = f"split_part(batch, '/', 1) in ({engine.select_texts(recorded)})"
        for table in INGESTED_TABLES:
            for part in snapshot.manifest.parts(table.name):
                ingest_id, _, batch = part.partition("/")
                if not batch:  # Compaction merged it from several ingests.
                    rows = f"from ({snapshot.select(table, [part])})"
                    if connection.execute(f"{rows} where not {is_recorded} limit 1").fetchall():
                        change.write_query(table, part, connection, f"{rows} where {is_recorded}")
                elif ingest_id not in recorded:
                    change.delete(table, part)
        change.commit()


def _commit_ingests_atomically(folder: Folder) -> None:
    """In format 1, an ingest committed piece by piece, and queries left out an unfinished one."""
    with folder.lock(INGEST_LOCK, wait=True):
        drop_unrecorded_ingests(folder)
        folder.remove("documents/ingest-under-way.json")


def _keep_hashed_stand_ins(folder: Folder) -> None:
    """A stored id or message must still equal the same one when a log repeats it."""
    with Snapshot(folder) as snapshot:
        if any(snapshot.manifest.parts(table.name) for table in INGESTED_TABLES):
            folder.write(HASHED_STAND_INS, b"")


MIGRATIONS: dict[int, Callable[[Folder], None]] = {
    2: _commit_ingests_atomically,
    3: _keep_hashed_stand_ins,
}
"""Each step, under the format that it leads to."""


def is_current(folder: Folder) -> bool:
    """Return whether a store needs no migration. A new one is made, and a later one refused."""
    if (content := folder.read(_FORMAT)) is None:
        folder.create(MANIFEST, empty := Manifest().encode())
        if folder.read(MANIFEST) != empty:
            return False
        _record(folder, max(MIGRATIONS), _columns())
        return True
    return _checked(content, folder.where(_FORMAT)) == (max(MIGRATIONS), _columns())


def migrate(folder: Folder) -> None:
    """Take the steps that the store has not had, in order, and record each."""
    with folder.lock("migration", wait=True):
        content = folder.read(_FORMAT)
        version, _ = (1, None) if content is None else _checked(content, folder.where(_FORMAT))
        for number in range(version + 1, max(MIGRATIONS) + 1):
            MIGRATIONS[number](folder)
            _record(folder, number, set())
        _record(folder, max(MIGRATIONS), _columns())


def _columns() -> set[str]:
    return {f"{table.name}.{column}" for table in tables().values() for column in table.columns}


def _record(folder: Folder, version: int, columns: set[str]) -> None:
    folder.write(_FORMAT, dumps({"version": version, "columns": sorted(columns)}))


def _checked(content: bytes, where: str) -> tuple[int, set[str]]:
    """Return the recorded format and columns, unless they are those of a later evalmill."""
    latest = max(MIGRATIONS)
    try:
        found = orjson.loads(content)
        version, columns = found["version"], set(found.get("columns", ()))
        if version < 1 or version != int(version):
            raise ValueError(version)
    except (LookupError, TypeError, ValueError):
        fix = 'If no later evalmill has used the store, write {"version":1} in it.'
        raise Damage(where, None, DAMAGED, fix) from None
    if version > latest:
        cause = f"this store has format {version}, and this evalmill reads formats up to {latest}."
        raise FileError(where, None, cause, _UPGRADE)
    if version == latest and (unknown := columns - _columns()):
        cause = f"a later evalmill has added the column {min(unknown)} to this store."
        raise FileError(where, None, cause, _UPGRADE)
    return int(version), columns
