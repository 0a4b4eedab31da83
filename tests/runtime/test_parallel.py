import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import cloudpickle
import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from coalkit.errors import InputError
from coalkit.runtime.parallel import Workers, available_cores, start_workers, stop_if_cancelled

# Worker processes cannot import this module, so its tasks travel as code.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Loci(NamedTuple):
    sizes: np.ndarray
    names: tuple


def draw(scale, seed):
    return scale * np.random.default_rng(seed).random()


def fail_on_three(_shared, item):
    if item == 3:
        raise InputError("three is bad", "some.tre", 7)
    return item


EXPECTED = [draw(2.0, seed) for seed in range(12)]


@pytest.mark.parametrize("threads", [None, 1, 2, 5])
def test_results_do_not_depend_on_threads(threads):
    with start_workers(threads) as workers:
        assert list(workers.map(draw, 2.0, range(12))) == EXPECTED
        assert list(workers.map(draw, 2.0, [])) == []
        assert workers.threads == (threads or available_cores())


def test_tasks_overlap_and_return_in_order():
    second_is_done = threading.Event()

    def task(item):
        if item == 0:
            assert second_is_done.wait(60)
        second_is_done.set()
        return item

    with start_workers(2) as workers:
        assert list(workers.map_here(task, [0, 1])) == [0, 1]


def test_an_idle_thread_takes_parts_of_the_last_task():
    both = threading.Barrier(2)

    def part(item):
        both.wait(60)
        return item

    with start_workers(2) as workers:
        results = workers.map_here(lambda parts: list(Workers().map_here(part, parts)), [[], [1, 2, 3, 4]])
        assert list(results) == [[], [1, 2, 3, 4]]


def test_tasks_with_parts_finish_when_no_thread_is_idle():
    def task(seed):
        return list(Workers().map(draw, 2.0, range(seed, 12)))

    with start_workers(3) as workers:
        assert list(workers.map_here(task, range(12))) == [EXPECTED[seed:] for seed in range(12)]
        with pytest.raises(InputError, match="three is bad"):
            list(workers.map_here(lambda size: list(Workers().map(fail_on_three, None, range(size))), [2, 6]))


def test_plain_workers_stay_on_the_calling_thread():
    assert set(Workers().map_here(lambda _: threading.get_ident(), range(3))) == {threading.get_ident()}


def test_any_executor_takes_coarse_tasks_and_is_left_running():
    def name(*_):
        return threading.current_thread().name

    with ThreadPoolExecutor(1, "theirs") as executor:
        with start_workers(2, executor=executor) as workers:
            assert all(found.startswith("theirs") for found in workers.map(name, None, range(3)))
            assert all(found.startswith("coalkit") for found in workers.map_here(name, range(3)))
        assert executor.submit(draw, 2.0, 0).result() == EXPECTED[0]


def test_an_interrupt_stops_running_tasks_and_drops_waiting_ones():
    running, started, finished = threading.Barrier(3), [], []

    def task(item):
        started.append(item)
        running.wait(60)
        for _ in range(3000):
            stop_if_cancelled()
            time.sleep(0.01)
        finished.append(item)

    with pytest.raises(KeyboardInterrupt), start_workers(2) as workers:
        workers.map_here(task, range(50))
        running.wait(60)
        raise KeyboardInterrupt
    assert sorted(started) == [0, 1]
    assert finished == []
    with start_workers(2) as workers:
        assert list(workers.map(draw, 2.0, range(12))) == EXPECTED


@pytest.mark.parametrize("threads", [1, 2])
def test_a_task_error_reaches_the_caller(threads):
    with pytest.raises(InputError, match="three is bad"), start_workers(threads) as workers:
        list(workers.map(fail_on_three, None, range(6)))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"threads": 0}, "at least 1"), ({"scheduler": "unused", "executor": object()}, "not both")],
)
def test_impossible_requests(options, message):
    with pytest.raises(InputError, match=message), start_workers(**options):
        pass


def test_a_missing_extra_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install '.\[cluster\]'"), start_workers(1, "unused"):
        pass


def test_a_scheduler_that_does_not_answer(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("coalkit.runtime.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler answered"), start_workers(1, address):
            pass


def test_a_cluster_gives_the_local_result_from_both_workers(dask_cluster):
    def slow_pid(_shared, _item):
        time.sleep(0.05)
        return os.getpid()

    pids = dask_cluster.worker_pids()
    with start_workers(1, dask_cluster.address) as workers:
        assert list(workers.map(draw, 2.0, range(12))) == EXPECTED
        assert set(workers.map(slow_pid, None, range(20))) == set(pids)
        assert len(set(workers.map(lambda *_: os.urandom(8), None, [0] * 5))) == 5


def test_shared_data_arrive_intact_and_are_sent_once(dask_cluster):
    class CountsItsJourneys:
        journeys = 0

        def __reduce__(self):
            type(self).journeys += 1
            return str, ("arrived",)

    shared = {"loci": [Loci(np.arange(3), ("a", (len, "b")))], "counter": CountsItsJourneys()}

    def describe(data, item):
        return data["loci"][0].sizes[item], data["loci"][0].names[1], data["counter"]

    with start_workers(1, dask_cluster.address) as workers:
        assert list(workers.map(describe, shared, [2])) == [(2, (len, "b"), "arrived")]
        journeys = CountsItsJourneys.journeys
        assert [size for size, *_ in workers.map(describe, shared, range(3))] == [0, 1, 2]
        assert CountsItsJourneys.journeys == journeys


def test_a_task_error_comes_back_from_a_cluster(dask_cluster):
    with (
        pytest.raises(InputError, match=r"^some.tre, line 7: three is bad$"),
        start_workers(1, dask_cluster.address) as workers,
    ):
        list(workers.map(fail_on_three, None, range(6)))


def test_a_killed_worker_changes_nothing(dask_cluster):
    def slow_draw(scale, seed):
        time.sleep(0.2)
        return os.getpid(), draw(scale, seed)

    before = dask_cluster.worker_pids()
    with start_workers(1, dask_cluster.address) as workers:
        results = workers.map(slow_draw, 2.0, range(12))
        pid, first = next(results)
        dask_cluster.kill_worker(pid)
        assert [first, *(value for _, value in results)] == EXPECTED
    assert set(before) - set(dask_cluster.worker_pids()) == {pid}


def test_a_lost_scheduler_is_named_as_the_cause():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        pytest.raises(ConnectionError, match=r"scheduler at tcp://127.0.0.1:\d+ was lost"),
        start_workers(1, cluster.scheduler_address) as workers,
    ):
        results = workers.map(draw, 2.0, range(3))
        cluster.close()
        list(results)


def test_blas_has_one_thread_until_the_last_of_overlapping_runs_ends():
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.info():
        pytest.skip("this NumPy's BLAS has no thread setting")

    def blas_threads():
        return {library["num_threads"] for library in blas.info()}

    with blas.limit(limits=2), ExitStack() as first, ExitStack() as second:
        first.enter_context(start_workers(1))
        second.enter_context(start_workers(2))
        assert blas_threads() == {1}
        first.close()
        assert blas_threads() == {1}
        second.close()
        assert blas_threads() == {2}
