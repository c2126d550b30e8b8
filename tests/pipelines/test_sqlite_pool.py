import sqlite3
from contextlib import closing, contextmanager

from sqlalchemy import NullPool, create_engine, inspect, literal, select

from evalmill.pipelines.sqlite_pool import pooled_connections


@contextmanager
def transaction(path):
    """As Dagster does it."""
    engine = create_engine(f"sqlite:///{path}", poolclass=NullPool)
    with engine.begin() as connection:
        yield connection
    engine.dispose()


def parts_used(path):
    with transaction(path) as connection:
        compiled = connection.execute(select(literal(1))).context.compiled
        return connection.connection.driver_connection, compiled


def test_connections_and_statements_are_reused_in_the_folder_and_the_block_alone(tmp_path):
    (home := tmp_path / "home").mkdir()

    def reused(path):
        return [a is b for a, b in zip(parts_used(path), parts_used(path), strict=True)]

    with pooled_connections(home):
        assert reused(home / "events.db") == [True, True]
        assert reused(tmp_path / "home.db") == [False, False]
    assert reused(home / "events.db") == [False, False]


def test_a_half_read_result_hides_no_later_write_from_the_connections_next_user(tmp_path):
    path = tmp_path / "events.db"
    with pooled_connections(tmp_path):
        with transaction(path) as first:
            first.exec_driver_sql("create table events as values (1), (2), (3)")
            unfinished = first.exec_driver_sql("select * from events")
            assert unfinished.fetchone() == (1,)
        with closing(sqlite3.connect(path)) as other, other:
            other.execute("insert into events values (4)")

        with transaction(path) as second:
            assert second.exec_driver_sql("select count(*) from events").scalar() == 4


def test_a_table_that_was_missing_is_found_once_it_is_made(tmp_path):
    with pooled_connections(tmp_path), transaction(tmp_path / "events.db") as connection:
        assert not inspect(connection).has_table("events")
        connection.exec_driver_sql("create table events (id integer)")

        assert inspect(connection).has_table("events")
        assert [column["name"] for column in inspect(connection).get_columns("events")] == ["id"]
