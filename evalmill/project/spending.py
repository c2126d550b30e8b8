"""Models for work outside a run, whose cost counts towards the day's as a run's does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Literal

from evalmill.llm.models import Models
from evalmill.llm.settings import BudgetSettings
from evalmill.project.project import Project
from evalmill.storage.manifest import sortable_id
from evalmill.storage.tables.runs import OTHER_SPENDING

Activity = Literal["mining", "synthesis", "review", "calibration", "gate", "compare"]


@asynccontextmanager
async def models_for(
    activity: Activity, project: Project, budget: BudgetSettings | None = None
) -> AsyncIterator[Models]:
    """Yield models, and store what they spent, also if the work fails or is interrupted."""
    started_at = datetime.now(UTC)
    async with Models(project, budget) as models:
        try:
            yield models
        finally:
            if (spent := models.spent).tokens or spent.cost:
                row = {
                    "activity": activity,
                    "started_at": started_at,
                    "input_tokens": spent.input_tokens,
                    "output_tokens": spent.output_tokens,
                    "cost": spent.cost,
                    "cache_saving": spent.cache_saving,
                }
                project.store.write(OTHER_SPENDING, sortable_id(started_at), [row])
