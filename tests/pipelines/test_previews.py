import pytest

from evalmill.core.redaction.redactor import Redactor
from evalmill.resources.store import describe
from evalmill.storage.sql.database import Database


def test_a_preview_holds_no_text_that_could_later_be_a_test_cases():
    query = "select 'a' as case_id, 1 as trial, 'Hi' as scenario, ['Hi'] as tool_changes"

    with Database() as database:
        preview = describe(database, query, Redactor()).metadata["preview"]

    assert [record.data for record in preview.records] == [{"case_id": "a", "trial": 1}]


@pytest.mark.parametrize("rows", [2, 255, 256, 257, 3000])
def test_a_version_follows_every_row_and_not_their_order(rows):
    def described(query):
        with Database() as database:
            return describe(database, query, Redactor())

    numbers = f"select n from range({rows}) t(n)"
    rising, falling = described(numbers), described(f"{numbers} order by n desc")
    last_differs = described(f"select if(n = {rows - 1}, -1, n) as n from ({numbers})")

    assert rising.metadata["dagster/row_count"] == rows
    assert rising.data_version == falling.data_version != last_differs.data_version
    assert falling.metadata["preview"].records[0].data == {"n": rows - 1}
