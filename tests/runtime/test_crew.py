"""The threads of a run."""

import threading

import numpy as np
import pytest
import threadpoolctl

from duckdb_subout.runtime import blas, tasks


@pytest.fixture
def two_threads():
    with tasks.controlled(tasks.Control(2)):
        yield


def test_a_thread_that_is_done_joins_the_calls_within_another(two_threads):
    meeting = threading.Barrier(2, timeout=30)

    def both():
        return tasks.each(lambda item: (meeting.wait(), item)[1], "ab")

    assert tasks.together(lambda: 1, both) == (1, ["a", "b"])
    assert tasks.together(both, lambda: 2) == (["a", "b"], 2)


def test_the_first_error_is_raised_once_all_calls_have_ended(two_threads):
    running = set()

    def task(item):
        running.add(item)
        tasks.each(np.sort, [np.arange(10_000.0)] * 4)
        running.discard(item)
        if item in (7, 8):
            raise ValueError(item)

    with pytest.raises(ValueError, match="7"):
        tasks.each(task, range(100))
    assert not running


def test_the_program_gets_its_blas_threads_back_from_the_last_run():
    def threads():
        return [own["num_threads"] for own in threadpoolctl.threadpool_info()]

    before, first, second = threads(), blas.on_one_thread(), blas.on_one_thread()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert 1 in threads()
    second.__exit__(None, None, None)
    assert threads() == before
