"""A user's project: its folder, its settings and its store."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self, TypeVar

from evalmill.core.errors import EvalmillError
from evalmill.core.jsonio import digest
from evalmill.core.redaction.detector import Detector
from evalmill.core.user_patterns import matches
from evalmill.project.settings import Settings, read_settings
from evalmill.storage.migrations import HASHED_STAND_INS
from evalmill.storage.store import Store

if TYPE_CHECKING:
    from evalmill.core.redaction.known import Secrets
    from evalmill.core.redaction.redactor import Redactor

SETTINGS_FILE = "evalmill.yaml"
PROJECT_VARIABLE = "EVALMILL_PROJECT"
_KEY_DOCUMENT = "redaction-key"
_KEY_ID_DIGITS = 8


Result = TypeVar("Result")


class Workers(Protocol):
    shards: int

    def map(self, title: str, tasks: Sequence[Callable[["Project"], Result]]) -> list[Result]:
        """Call each task at least once, on a worker's copy of the project. Tasks are pickled."""


@dataclass(frozen=True)
class Project:
    """A folder with an evalmill.yaml. `Project.open` and `Project.find` return one.

    Args:
        root: The folder.
        settings: What its evalmill.yaml says.
        workers: The cluster's workers, if it has any.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("evalmill.yaml").write_text("concurrency: 4")
        >>> evalmill.Project.open(".").settings.concurrency
        4
    """

    root: Path
    settings: Settings
    workers: Workers | None = None
    """Who ingests, runs and scores, if not this process."""

    @classmethod
    def open(cls, folder: Path | str | None = None) -> Self:
        """Open the project in a folder, or else the one that `find` finds."""
        if folder is None:
            if project := cls.find():
                return project
            folder = Path.cwd()
        root = Path(folder).resolve()
        if not (root / SETTINGS_FILE).is_file():
            raise EvalmillError(
                f"{root} has no {SETTINGS_FILE}.",
                f"Start a project with `evalmill init`, or set {PROJECT_VARIABLE} to its folder.",
            )
        return cls(root, read_settings(root / SETTINGS_FILE))

    @classmethod
    def find(cls) -> Self | None:
        """Open the project that the environment names, or that holds the working directory."""
        if named := os.environ.get(PROJECT_VARIABLE):
            return cls.open(named)
        folders = (Path.cwd(), *Path.cwd().parents)
        return next((cls.open(each) for each in folders if (each / SETTINGS_FILE).is_file()), None)

    @property
    def cases_dir(self) -> Path:
        return self.root / "cases"

    @property
    def reviews_dir(self) -> Path:
        return self.root / "reviews"

    @property
    def served_at(self) -> Path:
        """The file that holds the web app's address while it runs."""
        return self.state_dir / "app-url"

    @property
    def app_url(self) -> str:
        """Where links lead: the public URL, else the running app, else where it would listen."""
        web = self.settings.web
        if web.public_url:
            return web.public_url.rstrip("/")
        try:
            return self.served_at.read_text()
        except FileNotFoundError:
            return f"http://127.0.0.1:{web.port}"

    @cached_property
    def state_dir(self) -> Path:
        """The folder of everything that stays out of Git."""
        folder = self.root / ".evalmill"
        if not (ignore := folder / ".gitignore").exists():
            folder.mkdir(exist_ok=True)
            ignore.write_text("*\n")
        return folder

    @cached_property
    def store(self) -> Store:
        return Store(self.state_dir, self.settings.store)

    @property
    def redactor(self) -> "Redactor":
        """It knows the secrets that the environment holds now."""
        from evalmill.core.redaction.redactor import Redactor

        patterns, allowed = self.settings.redaction.patterns, self.settings.public_values
        custom = [
            Detector(f"custom:{name}", each, search=matches) for name, each in patterns.items()
        ]
        return Redactor(self._redaction_key, custom, self.secrets(), allowed, self._has_hashed)

    @property
    def redaction_key_id(self) -> str | None:
        """Tells the key that is at hand from others. Unlike a redactor, it never makes one."""
        variable = self.settings.redaction.key_env
        key = os.environ.get(variable) if variable else self.store.read_document(_KEY_DOCUMENT)
        return digest(["redaction", key])[:_KEY_ID_DIGITS] if key else None

    def secrets(self, *, in_replies: bool = False) -> "Secrets":
        from evalmill.project.credentials import secrets_of

        return secrets_of(self.settings, self.root, in_replies=in_replies)

    def _has_hashed(self) -> bool:
        return self.store.folder.read(HASHED_STAND_INS) is not None

    def _redaction_key(self) -> str:
        if variable := self.settings.redaction.key_env:
            if key := os.environ.get(variable):
                return key
            raise EvalmillError(
                f"redaction.key_env names {variable}, which is not set.",
                "Set it to the project's key: any long random text, the same on every machine.",
            )
        with self.store.lock(_KEY_DOCUMENT):
            if self.store.read_document(_KEY_DOCUMENT) is None:
                self.store.write_document(_KEY_DOCUMENT, os.urandom(32).hex())
            return str(self.store.read_document(_KEY_DOCUMENT))
