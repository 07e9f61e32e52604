"""A worker's part in a fit: it runs steps on its own rows and relays them to other workers.

The members of a fit form a tree. A step goes down it, and the results are merged on the way up, so
no worker hears from more than `FAN_OUT` others. These calls use the connections that Dask's workers
keep among themselves, and cost about a tenth of a task.
"""

import asyncio
import functools
import pickle
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol, TypeAlias

import cloudpickle
from distributed import get_worker
from distributed.protocol import to_serialize

FAN_OUT = 8
_LARGE_BYTES = 2**16

Step: TypeAlias = Callable[["Member"], Any]
Merge: TypeAlias = Callable[[Any, Any], Any]
Frames: TypeAlias = list[Any]
Notice: TypeAlias = tuple[str, type[Warning]]


class WorkerLostError(Exception):
    """A member cannot be reached."""


class Caller(Protocol):
    """The client's `Team`, or the `Member` at its root."""

    def call(self, step: Step, merge: Merge) -> Any:
        """Run a step on every member, and merge the results."""


class Address(NamedTuple):
    """Where a member lives."""

    worker: str
    key: str


class Reply(NamedTuple):
    """A member's answer, and what it took: round trips in sequence, and bytes over all links."""

    value: Any
    error: Exception | None
    notices: set[Notice]
    n_round_trips: int
    n_bytes: int

    def to_frames(self) -> Frames:
        """Pickle the reply, with its large arrays apart so that they are sent without a copy."""
        buffers = []

        def is_in_band(buffer: pickle.PickleBuffer) -> bool:
            if is_large := buffer.raw().nbytes >= _LARGE_BYTES:
                buffers.append(buffer.raw())
            return not is_large

        return [cloudpickle.dumps(self, 5, is_in_band), *buffers]

    @staticmethod
    def from_frames(frames: Frames) -> "Reply":
        """Undo `to_frames`. The large arrays are views of the frames, and may be unaligned."""
        return pickle.loads(frames[0], buffers=frames[1:])


def write_request(deferred: Sequence[Step], step: Step) -> bytes:
    """Ask a member to run `step`, and to pass `deferred` on with its next call."""
    return cloudpickle.dumps((deferred, step))


def merge_all(merge: Merge, results: Iterable[Any]) -> Any:
    """Merge results in order. None is that of a worker without rows."""
    merged = None
    for result in results:
        if result is not None:
            merged = result if merged is None else merge(merged, result)
    return merged


class Member:
    """A Dask actor.

    Attributes
    ----------
    store : dict
        What steps keep between calls, by name.
    notices : set
        The warnings that the client is to repeat.
    n_threads : int
        The most threads that a step may use.
    """

    def __init__(
        self, store: dict[str, Any], children: list[tuple[str, str]], n_threads: int
    ) -> None:
        self.store, self.n_threads = store, n_threads
        self.notices: set[Notice] = set()
        self._worker: Any = get_worker()
        self._children = [Address(*child) for child in children]
        # Dask runs all of a worker's actors on one thread, where two fits could deadlock.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="skboost-dask")
        self._deferred: list[Step] = []
        self._replies: list[Future[Frames]] = []
        self._n_round_trips = self._n_bytes = 0

    async def handle(self, request: bytes) -> Frames:
        """Answer a request with a `Reply`."""
        return await asyncio.wrap_future(self._thread.submit(self._answer, request))

    async def close(self) -> None:
        """Stop waiting for other members, and drop the rows."""
        for reply in self._replies:
            reply.cancel()
        self._thread.shutdown(wait=False)
        self.store = {}

    def defer(self, step: Step) -> None:
        """Have every member run a step just before the next `call`, which saves a round trip."""
        self._deferred.append(step)

    def flush(self) -> None:
        """Run the deferred steps now."""
        self.call(_do_nothing, _do_nothing)

    def call(self, step: Step, merge: Merge) -> Any:
        """Run a step here and on all members below, and merge the results."""
        deferred, self._deferred = self._deferred, []
        request = b""
        if self._children:
            request = write_request(deferred, functools.partial(relay, step=step, merge=merge))
        loop = self._worker.loop.asyncio_loop
        self._replies = [
            asyncio.run_coroutine_threadsafe(self._send(child, request), loop)
            for child in self._children
        ]
        self._n_round_trips += 1
        self._n_bytes += len(request) * len(self._children)
        for each in deferred:
            each(self)
        own = step(self)
        return merge_all(merge, [own, *map(self._receive, self._replies)])

    def _answer(self, request: bytes) -> Frames:
        self.notices, self._n_round_trips, self._n_bytes = set(), 0, 0
        try:
            deferred, step = pickle.loads(request)
            self._deferred += deferred
            value = step(self)
            return Reply(value, None, self.notices, self._n_round_trips, self._n_bytes).to_frames()
        except Exception as error:
            if not hasattr(error, "__notes__"):
                frames = "".join(traceback.format_tb(error.__traceback__))
                error.add_note(f"Raised on the worker {self._worker.address}:\n{frames}")
            return Reply(None, error.with_traceback(None), self.notices, 0, 0).to_frames()

    async def _send(self, child: Address, request: bytes) -> Frames:
        # An `Actor` handle would open a client on each worker, and wait on it if the child died.
        try:
            response = await self._worker.rpc(child.worker).actor_execute(
                actor=child.key, function="handle", args=[to_serialize(request)]
            )
            return response["result"]
        except (OSError, KeyError) as error:
            raise WorkerLostError(f"The worker {child.worker} did not answer.") from error

    def _receive(self, pending: Future[Frames]) -> Any:
        frames = pending.result()
        reply = Reply.from_frames(frames)
        self._n_bytes += sum(map(len, frames)) + reply.n_bytes
        self.notices |= reply.notices
        if reply.error is not None:
            raise reply.error
        return reply.value


def _do_nothing(*arguments: object) -> None:
    pass


def relay(member: Member, step: Step, merge: Merge) -> Any:
    """Be the step that runs another step on a member's whole subtree."""
    return member.call(step, merge)
