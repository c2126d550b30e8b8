"""The stand-ins that cases from logs hold, for the mocks and the checks that compare with them."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from evalmill.core.case import Case
from evalmill.core.i18n import msg
from evalmill.project import Project

if TYPE_CHECKING:
    from evalmill.core.redaction.redactor import Redactor
    from evalmill.core.redaction.stand_ins import StandIns

KEY_ID = "redacted_with"
"""Where a case's origin names the key of its stand-ins. Cases of release 0.1.0 name none."""

NEEDS_THE_KEY = msg(
    "The agent gave what may be the real value behind one of the case's stand-ins, and the key "
    "that could tell is not at hand. Use the store that ingested the log, or share its key "
    "through `redaction.key_env`."
)


class CaseStandIns:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._latest: tuple[Case, StandIns] | None = None
        self._in = lru_cache(maxsize=64)(self._read)  # Trials of a few cases take turns.

    def of(self, case: Case) -> "StandIns | None":
        if not case.is_from_logs:
            return None
        if not self._latest or self._latest[0] is not case:
            key_id = self._key_id
            has_key = bool(key_id) and case.origin.details.get(KEY_ID, key_id) == key_id
            self._latest = case, self._in(case.model_dump_json(), has_key)
        return self._latest[1]

    def _read(self, text: str, has_key: bool) -> "StandIns":
        return self._redactor.stand_ins_in(text, has_key=has_key)

    @cached_property
    def _redactor(self) -> "Redactor":
        return self._project.redactor

    @cached_property
    def _key_id(self) -> str | None:
        return self._project.redaction_key_id
