"""The client's hold on the workers of a fit, which carries on when one of them is lost."""

import asyncio
import concurrent.futures
import functools
import itertools
import time
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import dask
from distributed import Client, Future, get_client

from skboost_dask.blocks import (
    POLL_SECONDS,
    RUNNER_PREFIX,
    BlockedTable,
    DataLostError,
    Span,
    count_rows,
    join_spans,
    persist_blocks,
    slice_block,
    wait_for,
)
from skboost_dask.runner import (
    FAN_OUT,
    Address,
    Merge,
    Notice,
    Reply,
    Step,
    StepRunner,
    WorkerLostError,
    connect_runner,
    drop,
    keep_runner,
    new_name,
    relay,
    send_request,
    write_request,
)

EVENT_TOPIC = "skboost"


class StoredPart(NamedTuple):
    """The same rows of each argument of `fit`, left with Dask so that it may spill them.

    Attributes
    ----------
    first_row : int
    key : str
        Of the result of `join_spans` for all the fields but `X`.
    X : Span or None
        With the key of its block. None if X lay in several blocks, and is joined as well.
    """

    first_row: int
    key: Any
    X: Span | None

    def read(self, runner: StepRunner) -> tuple[int, dict[str, Any]]:
        """Return `first_row`, and the rows by field."""
        fields = runner.load(self.key)
        if self.X is not None:
            fields = fields | {"X": slice_block(runner.load(self.X.block), *self.X[1:])}
        return self.first_row, fields


class Coordinator:
    """Keeps a `StepRunner` on each worker that holds some of a fit's rows.

    Steps that change a runner's store are kept in a journal. When a worker is lost, Dask rebuilds
    its blocks, new runners replay the journal, and the call at hand is made again.

    Attributes
    ----------
    client : Client
    traffic : Counter
        Round trips and bytes so far: between the client and the root, and among the workers.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.client, self._n_jobs = _get_client(), n_jobs
        self.traffic: Counter[str] = Counter()
        self._blocks: list[Future] = []
        self._tables: dict[str, BlockedTable] = {}
        self._runners: list[Address] = []
        self._tasks: list[Future] = []
        self._journal: list[tuple[str, Step]] = []
        self._deferred: list[Step] = []
        self._warned: set[Notice] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # A traceback may outlive the fit, and would keep the futures alive.
        self._tasks += self._blocks
        self.stop_runners()

    def load(self, tables: Sequence[Mapping[str, Any]]) -> dict[str, BlockedTable]:
        """Compute tables, each a collection by field, and return them by their names.

        Under a table's name, a runner finds `StoredPart.read` for each of its parts, by number.
        """
        collections = [each for table in tables for each in table.values()]
        found = iter(persist_blocks(self.client, collections))
        blocks = [{field: next(found) for field in table} for table in tables]
        self._blocks = [block for table in blocks for each in table.values() for block in each]
        self._tasks = self.client.map(count_rows, self._blocks, pure=False)
        wait_for(self.client, self._tasks)
        lengths = dict(zip(self._blocks, self.client.gather(self._tasks), strict=True))
        self.stop_runners()
        self._tables = {new_name(): BlockedTable(table, lengths) for table in blocks}
        return self._tables

    def record(self, name: str, step: Step) -> None:
        """Have every runner, now or later, run a step that makes or changes ``store[name]``."""
        self._journal.append((name, step))
        self.defer(step)

    def defer(self, step: Step) -> None:
        """Have the present runners run a step just before the next call."""
        self._deferred.append(step)

    def forget(self, name: str) -> None:
        """Drop a value from which nothing that is still in use was made."""
        self._journal = [entry for entry in self._journal if entry[0] != name]
        self.defer(functools.partial(drop, name=name))

    def call(self, step: Step, merge: Merge) -> Any:
        """Run a step on every runner, and merge the results."""
        return self.call_root(functools.partial(relay, step=step, merge=merge))

    def call_root(self, step: Step) -> Any:
        """Run a step on the root, from where it may call the others. It may be run again."""
        n_attempts = 2 + dask.config.get("distributed.scheduler.allowed-failures")
        for _ in range(n_attempts):
            try:
                if not self._runners:
                    self._start_runners()
                return self._ask_root(step)
            except WorkerLostError as error:
                if self.client.status != "running":
                    raise DataLostError("The client was closed or lost its scheduler.") from error
                cause = error
                self.report({"action": "recover", "cause": str(error)})
                self.stop_runners()
                # Until the scheduler's news of the loss arrives, each attempt would fail at once.
                time.sleep(POLL_SECONDS)
        raise DataLostError(
            f"The fit lost a worker {n_attempts} times in a row, so it gives up. The workers' logs "
            "may say why: the usual cause is too little memory."
        ) from cause

    def report(self, event: dict[str, Any]) -> None:
        """Add to the scheduler's log of events."""
        self.client.log_event(EVENT_TOPIC, event)

    def stop_runners(self) -> None:
        """Free the workers. The next call starts afresh, from the tables' bounds at that time."""
        tasks, self._tasks, self._runners = self._tasks, [], []
        for task in tasks:
            task.release()

    def _start_runners(self) -> None:
        stores, n_threads, token = self._place_parts(), self.client.nthreads(), new_name()
        runners = [Address(each, f"{RUNNER_PREFIX}-{token}-{i}") for i, each in enumerate(stores)]
        parts, self._runners = self._tasks.copy(), runners
        for index, (worker, key) in enumerate(runners):
            children = list(map(list, runners[FAN_OUT * index + 1 : FAN_OUT * (index + 1) + 1]))
            limit = _limit_threads(n_threads.get(worker, 1), self._n_jobs)
            self._submit(worker, keep_runner, key, children, limit, key=key)
        connections = [self._submit(worker, connect_runner, key) for worker, key in runners]
        wait_for(self.client, parts + connections, self._check_workers)
        for connection in connections:
            connection.release()
        self._deferred = [functools.partial(_keep_parts, stores)]
        self._deferred += [step for _, step in self._journal]

    def _place_parts(self) -> dict[str, dict[str, dict[int, StoredPart]]]:
        """Give each part to a worker that holds its rows of X. Only the other fields move."""
        wait_for(self.client, self._blocks)
        holders = self.client.who_has(self._blocks)
        stores: dict[str, dict[str, dict[int, StoredPart]]] = {}
        loads: Counter[str] = Counter()
        for name, table in self._tables.items():
            for number, rows in enumerate(itertools.pairwise(table.bounds)):
                spans = {field: list(table.find_spans(field, *rows)) for field in table.blocks}
                key = spans["X"][0].block.key
                if not holders[key]:
                    raise WorkerLostError(f"The block {key} was lost.")
                worker = min(holders[key], key=loads.__getitem__)
                loads[worker] += rows[1] - rows[0]
                X = spans.pop("X")[0]._replace(block=key) if len(spans["X"]) == 1 else None
                joined = self._submit(worker, join_spans, spans)
                store = stores.setdefault(worker, {each: {} for each in self._tables})
                store[name][number] = StoredPart(rows[0], joined.key, X)
        # The root also searches the histograms, so it is the worker with the fewest rows.
        return dict(sorted(stores.items(), key=lambda item: loads[item[0]]))

    def _submit(self, worker: str, *call: Any, **options: Any) -> Future:
        self._tasks.append(self.client.submit(*call, workers=[worker], pure=False, **options))
        return self._tasks[-1]

    def _ask_root(self, step: Step) -> Any:
        request, self._deferred = write_request(self._deferred, step), []
        sending = send_request(self._send, self._runners[0], request)
        loop: Any = self.client.loop
        pending = asyncio.run_coroutine_threadsafe(sending, loop.asyncio_loop)
        try:
            while concurrent.futures.wait([pending], POLL_SECONDS).not_done:
                self._check_workers()
        finally:
            pending.cancel()
        frames = pending.result()
        reply = Reply.from_frames(frames)
        self.traffic.update(
            client_round_trips=1,
            client_bytes=len(request) + sum(map(len, frames)),
            worker_round_trips=reply.n_round_trips,
            worker_bytes=reply.n_bytes,
        )
        for notice in sorted(reply.notices - self._warned, key=str):
            self._warned.add(notice)
            warnings.warn(*notice, stacklevel=2)
        if reply.error is not None:
            raise reply.error
        return reply.value

    async def _send(self, worker: str, message: dict[str, Any]) -> Any:
        """The client may have no route to the workers, so the scheduler passes the message on."""
        scheduler: Any = self.client.scheduler
        return await scheduler.proxy(worker=worker, msg=message)

    def _check_workers(self) -> None:
        """A worker that hangs closes no connection, so ask the scheduler who is left."""
        present = self.client.nthreads()
        for worker, _ in self._runners:
            if worker not in present:
                raise WorkerLostError(f"The worker {worker} left the cluster.")


def _get_client() -> Client:
    try:
        client = get_client()
    except ValueError:
        raise RuntimeError(
            "There is no Dask client. Create a distributed.Client before using a cluster."
        ) from None
    if client.asynchronous:
        raise RuntimeError("A fit blocks until it is done, so it needs a synchronous Client.")
    return client


def _keep_parts(stores: Mapping[str, dict[str, Any]], runner: StepRunner) -> None:
    for name, parts in stores[runner.worker.address].items():
        runner.store[name] = {n: functools.partial(each.read, runner) for n, each in parts.items()}


def _limit_threads(available: int, n_jobs: int | None) -> int:
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, available)
    return max(1, available + 1 + (n_jobs or -1))
