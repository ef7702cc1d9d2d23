import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import duckdb_subout

sqlalchemy = pytest.importorskip("sqlalchemy")
pytest.importorskip("duckdb_engine")

THREADS = 16
RANKING = (
    "SELECT id, outlier_rank, outlier_score, reason"
    " FROM subout.outliers('t{}', 'id', features := 'x') ORDER BY outlier_rank, id"
)


@pytest.fixture
def database(tmp_path):
    """A table per thread, each with its own outlier: row k of table k."""
    path = tmp_path / "points.duckdb"
    with duckdb.connect(path) as con:
        for k in range(THREADS):
            con.execute(
                f"CREATE TABLE t{k} AS SELECT i AS id, sin(i) + if(i = {k}, 50, 0) AS x"
                " FROM range(300) AS r(i)"
            )
    return path


@pytest.fixture
def engine_for():
    engines = []

    def create(url, **options):
        engines.append(sqlalchemy.create_engine(url, **options))
        return engines[-1]

    yield create
    for engine in engines:
        engine.dispose()


def rows(engine, query):
    with engine.connect() as connection:
        return [tuple(row) for row in connection.execute(sqlalchemy.text(query))]


@pytest.mark.parametrize(
    "pool",
    [{"pool_size": THREADS}, {"pool_size": 2}, {"poolclass": sqlalchemy.pool.NullPool}],
    ids=["one each", "overflowing", "none kept"],
)
def test_sixteen_threads_on_one_pool_all_get_their_own_answer(
    database, engine_for, pool, monkeypatch
):
    monkeypatch.setenv("SUBOUT_REUSE_MB", "0")  # so that every query does the work
    with duckdb_subout.connect(database) as con:
        expected = [con.sql(RANKING.format(k)).fetchall() for k in range(THREADS)]
    assert [ranking[0][0] for ranking in expected] == list(range(THREADS))
    engine = engine_for(f"duckdb:///{database}?plugin=subout", **pool)
    start = threading.Barrier(THREADS)

    def ask(k):
        start.wait()
        return [rows(engine, RANKING.format(k)) for _ in range(2)]

    with ThreadPoolExecutor(THREADS) as threads:
        assert list(threads.map(ask, range(THREADS))) == [[ranking] * 2 for ranking in expected]


def test_a_read_only_file_is_left_as_it_was(database, engine_for):
    before = database.read_bytes()
    engine = engine_for(f"duckdb:///{database}?plugin=subout&access_mode=read_only")
    for _ in range(2):  # the second time on a database that was closed in between
        assert rows(engine, RANKING.format(3))[0][0] == 3
        engine.dispose()
    assert database.read_bytes() == before


def test_a_query_sees_its_transaction_and_an_error_spoils_no_connection(database, engine_for):
    engine = engine_for(f"duckdb:///{database}?plugin=subout", pool_size=1)
    refused = pytest.raises(sqlalchemy.exc.DBAPIError, match="no column 'nope'")
    with refused, engine.begin() as connection:
        connection.execute(sqlalchemy.text("DELETE FROM t0 WHERE id >= 200"))
        assert len(connection.execute(sqlalchemy.text(RANKING.format(0))).all()) == 200
        connection.execute(sqlalchemy.text("FROM subout.outliers('t0', 'nope')")).all()
    assert len(rows(engine, RANKING.format(0))) == 300


def test_the_url_can_name_another_catalog(database, engine_for):
    taken = database.rename(database.with_name("subout.duckdb"))
    with pytest.raises(duckdb_subout.SuboutError, match="subout_catalog="):
        engine_for(f"duckdb:///{taken}?plugin=subout").connect()
    engine = engine_for(f"duckdb:///{taken}?plugin=subout&subout_catalog=mining")
    assert rows(engine, RANKING.format(5).replace("subout.", "mining."))[0][0] == 5


def test_another_database_is_refused():
    with pytest.raises(duckdb_subout.SuboutError, match="needs a duckdb:// URL"):
        sqlalchemy.create_engine("sqlite://?plugin=subout")
