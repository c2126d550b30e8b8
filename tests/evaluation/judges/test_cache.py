import asyncio
import signal
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from evalmill.core.chat import ToolCall
from evalmill.core.errors import Halt
from evalmill.core.output import Output
from evalmill.evaluation.judges.cache import JudgeCache, erase_conversations, prune
from evalmill.evaluation.judges.client import JudgeClient
from evalmill.evaluation.judges.verdicts import PassFail
from evalmill.llm.models import Models
from evalmill.llm.structured import UnreadableReply

JUDGE = {"type": "judge", "rubric": "Names the right city."}
PASS = {"reason": "right", "verdict": "pass"}
FAIL = {"reason": "wrong", "verdict": "fail"}

WRITER = """
import asyncio, os, sys
from evalmill.evaluation.judges.cache import JudgeCache
from evalmill.project import Project

async def write():
    cache = JudgeCache(Project.open())
    for number in range(int(sys.argv[1]), 400, 2):
        cache.get(f"{number:016x}")
        cache.put(f"{number:016x}", f"reply {number}", None)
    await asyncio.sleep(0.3)
    os.kill(os.getpid(), 9)

asyncio.run(write())
"""


def with_client(workspace, use, **options):
    async def run():
        async with Models(project := workspace.project) as models:
            with closing(JudgeClient(project, models, **options)) as client:
                messages = [{"role": "user", "content": "Paris"}]
                return await use(lambda **how: client.ask("big", messages, PassFail, **how))

    return asyncio.run(run())


def test_the_same_request_is_not_sent_again(judging):
    judging.replies(PASS, FAIL)

    assert judging.score(JUDGE) == judging.score(JUDGE)
    assert len(judging.asked) == 1


def test_a_change_to_anything_that_is_sent_is_judged_afresh(judging):
    judging.replies(PASS)

    judging.score(JUDGE)
    judging.score(JUDGE | {"rubric": "Is polite."})
    judging.score(JUDGE, "Lyon.")
    judging.score(JUDGE, reference="Paris")
    judging.score(JUDGE, Output("Paris.", tool_calls=(ToolCall("lookup", {}),)))
    judging.workspace.configure(models={"big": judging.server.model(temperature=1)})
    judging.score(JUDGE)

    assert len(judging.asked) == 6


def test_an_unreadable_reply_is_never_cached(judging):
    judging.replies("Hm.", "Hm.", PASS)

    assert [judging.score(JUDGE)["value"] for _ in range(2)] == [None, 1]


@pytest.mark.parametrize(("reply", "outcome"), [(PASS, PassFail), ("Hm.", UnreadableReply)])
def test_identical_requests_in_flight_are_sent_once(judging, workspace, reply, outcome):
    judging.replies(reply)

    async def use(ask):
        return await asyncio.gather(*(ask() for _ in range(5)), return_exceptions=True)

    assert list(map(type, with_client(workspace, use))) == [outcome] * 5
    assert len(judging.asked) == (1 if outcome is PassFail else 2)


def test_an_asker_that_is_cancelled_takes_no_one_with_it(judging, workspace):
    judging.replies(PASS)

    async def use(ask):
        first, second, third = [asyncio.create_task(ask()) for _ in range(3)]
        await asyncio.sleep(0)
        first.cancel()
        second.cancel()
        return await third

    assert with_client(workspace, use).verdict == "pass"


def test_a_fresh_request_neither_reads_nor_changes_the_cache(judging, workspace):
    judging.replies(PASS, FAIL)

    answers = [with_client(workspace, lambda ask: ask(), fresh=x) for x in (False, True, False)]

    assert [answer.verdict for answer in answers] == ["pass", "fail", "pass"]


def test_two_processes_that_are_killed_keep_all_but_their_last_moment(judging, workspace):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, start]) for start in "01"]

    assert [writer.wait() for writer in writers] == [-signal.SIGKILL] * 2

    async def read():
        with closing(JudgeCache(workspace.project)) as cache:
            return [cache.get(f"{number:016x}") for number in range(400)]

    assert asyncio.run(read()) == [f"reply {number}" for number in range(400)]


def test_erasing_a_conversation_leaves_no_trace_of_it_and_keeps_the_rest(judging, workspace):
    judging.replies({"reason": "a private matter", "verdict": "pass"}, PASS)
    for conversation in ("erased", "kept"):
        judging.score(JUDGE, origin={"conversation_id": conversation})

    assert erase_conversations(workspace.project, ["erased", "unknown"]) == 1

    files = workspace.project.state_dir.glob("judge-cache*")
    assert b"private matter" not in b"".join(path.read_bytes() for path in files)
    judging.score(JUDGE, origin={"conversation_id": "kept"})
    assert len(judging.asked) == 2


def test_pruning_removes_only_older_replies(judging, workspace):
    judging.replies(PASS)
    judging.score(JUDGE, "old")
    between = datetime.now(UTC)
    judging.score(JUDGE, "new")

    assert prune(workspace.project, between) == 1

    judging.score(JUDGE, "new")
    assert len(judging.asked) == 2


def test_a_damaged_cache_is_named(judging, workspace):
    judging.replies(PASS)
    workspace.write(".evalmill/judge-cache.sqlite", "not a database " * 100)

    with pytest.raises(Halt, match=r"judge-cache\.sqlite"):
        judging.score(JUDGE)
