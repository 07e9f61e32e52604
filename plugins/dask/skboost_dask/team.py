"""The client's hold on the members of a fit, which it replaces when a worker is lost."""

import contextlib
import functools
import itertools
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import dask
from distributed import Client, Future, get_client

from skboost_dask.blocks import (
    POLL_SECONDS,
    DataLostError,
    Piece,
    count_block_rows,
    cut_pieces,
    persist_blocks,
    wait_for,
)
from skboost_dask.member import (
    FAN_OUT,
    Member,
    Merge,
    Notice,
    Reply,
    Step,
    WorkerLostError,
    relay,
    write_request,
)

EVENT_TOPIC = "skboost"

# A thread works on whole pieces, and each piece costs some calls from Python at every level.
_PIECES_PER_THREAD = 2
_MIN_PIECE_ROWS = 2**16
_CLOSING_SECONDS = 2.0


class Team:
    """One `Member` on each worker that holds some of a fit's rows.

    Steps that change a member's store are kept in a journal. When a worker is lost, Dask rebuilds
    its blocks, new members replay the journal, and the call at hand is made again.

    Attributes
    ----------
    traffic : Counter
        Round trips and bytes so far: between the client and the root, and among the workers.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.traffic: Counter[str] = Counter()
        self._client, self._n_jobs = _get_client(), n_jobs
        self._blocks: list[Future] = []
        self._pieces: dict[str, list[Piece]] = {}
        self._members: dict[str, Future] = {}
        self._actors: list[Any] = []
        self._journal: list[tuple[str, Step]] = []
        self._deferred: list[Step] = []
        self._counter = itertools.count()
        self._warned: set[Notice] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._disband()
        # A traceback may outlive the fit, and would keep these alive.
        for block in self._blocks:
            block.release()

    def load(self, tables: Sequence[Mapping[str, Any]]) -> list[dict[str, int]]:
        """Compute tables, each a collection by field, and return the length of each field.

        A member finds its pieces of the table ``i`` under `table_name` of ``i``.
        """
        client = self._client
        found = iter(persist_blocks(client, [each for table in tables for each in table.values()]))
        blocks = [{field: next(found) for field in table} for table in tables]
        self._blocks = [block for table in blocks for each in table.values() for block in each]
        counts = client.map(count_block_rows, self._blocks, pure=False)
        try:
            wait_for(client, counts)
            length_of = dict(zip(self._blocks, client.gather(counts), strict=True))
        finally:
            for count in counts:
                count.release()

        n_shares, totals = _PIECES_PER_THREAD * max(sum(client.nthreads().values()), 1), []
        for index, table in enumerate(blocks):
            lengths = {field: [length_of[block] for block in each] for field, each in table.items()}
            totals.append({field: sum(each) for field, each in lengths.items()})
            if len(set(totals[-1].values())) == 1:
                most_rows = max(-(-totals[-1]["X"] // n_shares), _MIN_PIECE_ROWS)
                self._pieces[table_name(index)] = cut_pieces(table, lengths, most_rows)
        return totals

    def new_name(self) -> str:
        """Return an unused name for something in the members' stores."""
        return f"value-{next(self._counter)}"

    def record(self, name: str, step: Step) -> None:
        """Have every member, now or later, run a step that makes or changes ``store[name]``."""
        self._journal.append((name, step))
        self._deferred.append(step)

    def forget(self, name: str) -> None:
        """Drop a value from which nothing that is still in use was made."""
        self._journal = [entry for entry in self._journal if entry[0] != name]
        self._deferred.append(functools.partial(_drop, name=name))

    def call(self, step: Step, merge: Merge) -> Any:
        """Run a step on every member, and merge the results."""
        return self.lead(functools.partial(relay, step=step, merge=merge))

    def lead(self, step: Step) -> Any:
        """Run a step on the root, from where it may call the others. It may be run again."""
        n_attempts = 2 + dask.config.get("distributed.scheduler.allowed-failures")
        for _ in range(n_attempts):
            try:
                if not self._actors:
                    self._form()
                return self._ask_root(step)
            except WorkerLostError as error:
                cause = error
                self.report({"action": "recover", "cause": str(error)})
                self._disband()
                # Until the scheduler's news of the loss arrives, each attempt would fail at once.
                time.sleep(POLL_SECONDS)
        raise DataLostError(
            f"The fit lost a worker {n_attempts} times in a row, so it gives up. The workers' logs "
            "may say why: the usual cause is too little memory."
        ) from cause

    def report(self, event: dict[str, Any]) -> None:
        """Add to the scheduler's log of events."""
        self._client.log_event(EVENT_TOPIC, event)

    def _form(self) -> None:
        stores = self._place_pieces()
        n_threads, token = self._client.nthreads(), uuid.uuid4().hex
        addresses = [(worker, f"skboost-member-{token}-{i}") for i, worker in enumerate(stores)]
        for index, (worker, key) in enumerate(addresses):
            self._members[worker] = self._client.submit(
                Member,
                stores[worker],
                addresses[FAN_OUT * index + 1 : FAN_OUT * (index + 1) + 1],
                _limit_threads(n_threads.get(worker, 1), self._n_jobs),
                key=key,
                actor=True,
                workers=[worker],
            )
        wait_for(self._client, list(self._members.values()), self._check_members)
        self._actors = self._client.gather(list(self._members.values()))
        self._deferred = [step for _, step in self._journal]

    def _place_pieces(self) -> dict[str, dict[str, dict[int, Any]]]:
        """Give each piece to a worker that holds its rows of X. Only the other fields move."""
        wait_for(self._client, self._blocks)
        holders = self._client.who_has(self._blocks)
        stores: dict[str, dict[str, dict[int, Any]]] = {}
        loads: Counter[str] = Counter()
        for name, pieces in self._pieces.items():
            for index, piece in enumerate(pieces):
                (span,) = piece.spans["X"]
                if not holders[span.block.key]:
                    raise WorkerLostError(f"The block {span.block.key} was lost.")
                worker = min(holders[span.block.key], key=loads.__getitem__)
                loads[worker] += span.stop - span.start
                store = stores.setdefault(worker, {each: {} for each in self._pieces})
                spans = {field: list(map(list, each)) for field, each in piece.spans.items()}
                store[name][index] = [piece.first_row, spans]
        # The root also searches the histograms, so it is the worker with the fewest rows.
        return dict(sorted(stores.items(), key=lambda item: loads[item[0]]))

    def _ask_root(self, step: Step) -> Any:
        request, self._deferred = write_request(self._deferred, step), []
        try:
            pending = self._actors[0].handle(request)
            while not pending.done():
                try:
                    pending.result(POLL_SECONDS)
                except TimeoutError:
                    self._check_members()
            frames = pending.result()
        except (OSError, RuntimeError) as error:
            if self._client.status != "running":
                raise DataLostError("The client was closed or lost its scheduler.") from error
            raise WorkerLostError("The first worker did not answer.") from error
        # Copied, since kernels need aligned arrays.
        reply = Reply.from_frames(list(map(bytearray, frames)))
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

    def _check_members(self) -> None:
        """A worker that hangs closes no connection, so ask the scheduler who is left."""
        present = self._client.nthreads()
        for worker in self._members:
            if worker not in present:
                raise WorkerLostError(f"The worker {worker} left the cluster.")

    def _disband(self) -> None:
        actors, members, self._actors, self._members = self._actors, self._members, [], {}
        try:
            closing = []
            for actor in actors:
                with contextlib.suppress(RuntimeError):  # Its worker is known to be lost.
                    closing.append(actor.close())
            deadline = time.monotonic() + _CLOSING_SECONDS
            for pending in closing:
                with contextlib.suppress(OSError, RuntimeError):
                    pending.result(max(deadline - time.monotonic(), 0.01))
        finally:
            if self._client.status == "running":
                self._client.cancel(list(members.values()))


def table_name(index: int) -> str:
    """Return the name of a table of `Team.load` in the members' stores."""
    return f"table-{index}"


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


def _drop(member: Member, name: str) -> None:
    member.store.pop(name, None)


def _limit_threads(available: int, n_jobs: int | None) -> int:
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, available)
    return max(1, available + 1 + (n_jobs or -1))
