"""Chains of like rows, and bursts along them, against the naive oracle."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeded

from duckdb_subout.history.pages import Stream
from duckdb_subout.kernels import streams

ROWS = st.lists(
    st.tuples(
        st.integers(0, 2), st.integers(0, 30), st.integers(-1, 1), st.sampled_from([0, 1, 1, 7])
    ),
    min_size=1,
    max_size=60,
)
LIMITS = 1.0, 12.0, 2.0, 64.0, 3.0, 2.0, 100.0, 0.2


def stream_of(rows):
    entity, time, key, weight = np.array(sorted(rows, key=lambda row: row[:2])).T
    starts = np.flatnonzero(np.diff(entity, prepend=-1, append=-1))
    return Stream(starts, time.astype(float), key.astype(np.int32)), entity, weight.astype(float)


@seeded(100)
@given(ROWS, st.integers(-3, 8))
def test_running_results_cover_the_like_rows_before_a_cut(rows, lag):
    stream, entity, weight = stream_of(rows)
    values = np.where(weight > 0, weight, np.nan)
    then = stream.latest(stream.time - lag)
    for row in range(len(rows)):
        like = naive.like_rows(entity, stream.key, stream.time, row, stream.time[row] - lag)
        assert stream.counts[then[row]] == len(like)
        assert stream.sums(weight)[then[row]] == weight[like].sum()
        assert stream.maxima(values)[then[row]] == np.fmax.reduce(values[like], initial=-np.inf)


@seeded(100)
@given(ROWS)
def test_each_row_links_to_the_last_like_row_before_its_time_at_it_and_of_all(rows):
    stream, entity, _ = stream_of(rows)
    for links, lead in ((stream.earlier, 0), (stream.last, 0.5), (stream.final, np.inf)):
        for row, time in enumerate(stream.time):
            like = naive.like_rows(entity, stream.key, stream.time, row, time + lead)
            assert links[row] == max(like, default=-1)


@seeded(150)
@given(ROWS)
def test_each_time_gets_its_best_window_and_with_hindsight_the_best_that_holds_it(rows):
    stream, entity, weight = stream_of(rows)
    time, n = stream.time, len(rows)
    origin = np.array([time[entity == own].min() for own in entity])
    sums = stream.sums(weight), stream.sums(weight**2)
    links, lent = (stream.last, stream.earlier), (np.full(n, 0.5), np.full(n, 20.0))
    stop = np.zeros(1, np.int64)
    scores, first = streams.bursts(time, time - origin, *links, *sums, *lent, LIMITS, stop)
    ends = streams.hindsight(stream.earlier, first, scores)
    for row in np.flatnonzero(stream.key >= 0):
        like = naive.like_rows(entity, stream.key, time, row, time[row] + 0.5)
        last, before = stream.last[row], stream.earlier[row]
        longer = [time[first[before]]] if before >= 0 and scores[before] > LIMITS[-1] else []
        given = time[like], weight[like], scores[stream.last[like]], origin[row]
        wanted = naive.burst(*given, 0.5, 20, LIMITS, longer)
        assert scores[last] == pytest.approx(wanted, abs=1e-9)
        every = naive.like_rows(entity, stream.key, time, row, np.inf)
        holding = every[(time[every] >= time[row]) & (time[first[every]] <= time[row])]
        assert scores[ends[last]] == scores[holding].max()
        inside = weight[like[time[like] >= time[first[last]]]]
        after = stream.earlier[first[[last]]]
        found = streams.extents(stream.previous, after, stream.last[[row]], weight)
        assert found.ravel().tolist() == [inside.min(), inside.max()]
