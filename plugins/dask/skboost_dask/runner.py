"""A worker's side of a fit: it runs steps on its own rows, and relays them to other workers.

The runners of a fit form a tree. A step goes down it, and the results are merged on the way up, so
no worker hears from more than `FAN_OUT` others. These calls use the connections that Dask's workers
keep among themselves, and cost about a tenth of a task.
"""

import asyncio
import functools
import pickle
import time
import traceback
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeAlias

import cloudpickle
from distributed import Status, get_worker, secede
from distributed.protocol import to_serialize

FAN_OUT = 8
_LARGE_BYTES = 2**16
_POLL_SECONDS = 0.05
# By default, Dask starts to spill at 0.6 of the memory limit.
_ROOMY_SHARE = 0.5
_CLOSING = (Status.closing, Status.closed)

Step: TypeAlias = Callable[["StepRunner"], Any]
Merge: TypeAlias = Callable[[Any, Any], Any]
Frames: TypeAlias = list[Any]
Notice: TypeAlias = tuple[str, type[Warning]]

_runners: dict[str, "StepRunner"] = {}


class WorkerLostError(Exception):
    """A runner cannot be reached, or no longer has its rows."""


class Address(NamedTuple):
    """A runner's worker, and the key of its task."""

    worker: str
    key: str


class Reply(NamedTuple):
    """A runner's answer, and what it took: round trips in sequence, and bytes over all links."""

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
        """Undo `to_frames`."""
        # Copied, since kernels need aligned arrays.
        return pickle.loads(frames[0], buffers=map(bytearray, frames[1:]))


def new_name() -> str:
    """Return an unused name for something in the runners' stores."""
    return uuid.uuid4().hex


def write_request(deferred: Sequence[Step], step: Step) -> bytes:
    """Ask a runner to run `step`, and to pass `deferred` on with its next call."""
    return cloudpickle.dumps((deferred, step))


async def send_request(
    send: Callable[..., Awaitable[Any]], address: Address, request: bytes
) -> Frames:
    """Return a runner's answer. `send` takes a worker and a message."""
    try:
        response = await send(address.worker, {"op": address.key, "request": to_serialize(request)})
        return response["frames"]
    except Exception as error:
        # A step's errors come inside the reply, so this one is of a worker that is gone or closing.
        raise WorkerLostError(f"The worker {address.worker} did not answer.") from error


def merge_all(merge: Merge, results: Iterable[Any]) -> Any:
    """Merge results in order. None is that of a worker without rows."""
    merged = None
    for result in results:
        if result is not None:
            merged = result if merged is None else merge(merged, result)
    return merged


def keep_runner(key: str, children: list[list[str]], n_threads: int) -> None:
    """Be the task that keeps a `StepRunner` on its worker, until the client lets go of it.

    A running task tells the scheduler that the cluster is not idle, and that scaling down must
    spare this worker. Unlike an actor, it lets a worker that must close hand its blocks to others.
    """
    worker = get_worker()
    _runners[key] = StepRunner(worker, [Address(*child) for child in children], n_threads)
    try:
        _wait_until(lambda: False)
    finally:
        worker.handlers.pop(key, None)
        _runners.pop(key).close()


def connect_runner(key: str) -> None:
    """Be the task that lets a runner take requests, once `keep_runner` has started.

    A worker that restarts at the same address runs that again but not this, and so never answers
    from an empty store.
    """
    _wait_until(lambda: key in _runners)
    if runner := _runners.get(key):
        runner.worker.handlers[key] = runner.handle


def _wait_until(condition: Callable[[], bool]) -> None:
    """Give the task's thread back, and wait at most until it is cancelled or its worker closes."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    secede()
    while not (condition() or task.state == "cancelled" or worker.status in _CLOSING):
        time.sleep(_POLL_SECONDS)


class StepRunner:
    """Runs a fit's steps on one worker, one at a time.

    Attributes
    ----------
    worker : distributed.Worker
    store : dict
        What steps keep between calls, by name.
    remembered : dict
        For each part's number, the values that would otherwise be worked out again.
    notices : set
        The warnings that the client is to repeat.
    n_threads : int
        The most threads that a step may use.
    """

    def __init__(self, worker: Any, children: list[Address], n_threads: int) -> None:
        self.worker, self.n_threads = worker, n_threads
        self.store: dict[str, Any] = {}
        self.remembered: dict[int, dict[Any, Any]] = defaultdict(dict)
        self.notices: set[Notice] = set()
        self._children = children
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="skboost-dask")
        self._deferred: list[Step] = []
        self._pending: set[Future[Any]] = set()
        self._is_closed = False
        self._n_round_trips = self._n_bytes = 0

    async def handle(self, request: bytes) -> dict[str, Any]:
        """Answer a request with a `Reply`."""
        frames = await asyncio.wrap_future(self._thread.submit(self._answer, request))
        return {"frames": to_serialize(frames)}

    def close(self) -> None:
        """Stop waiting for other workers, and drop the rows once the step at hand has ended."""
        self._is_closed = True
        for pending in self._pending.copy():
            pending.cancel()
        self._thread.shutdown()
        self.store.clear()
        self.remembered.clear()

    def defer(self, step: Step) -> None:
        """Have every runner run a step just before the next `call`, which saves a round trip."""
        self._deferred.append(step)

    def record(self, name: str, step: Step) -> None:
        """Stand in for `Coordinator.record`, for a value that does not outlive the root's step."""
        self.defer(step)

    def forget(self, name: str) -> None:
        """Have every runner drop a value."""
        self.defer(functools.partial(drop, name=name))

    def flush(self) -> None:
        """Run the deferred steps now."""
        self.call(_do_nothing, _do_nothing)

    def call(self, step: Step, merge: Merge) -> Any:
        """Run a step here and on all runners below, and merge the results."""
        deferred, self._deferred = self._deferred, []
        request = b""
        if self._children:
            request = write_request(deferred, functools.partial(relay, step=step, merge=merge))
        replies = [self._start(send_request(self._send, each, request)) for each in self._children]
        self._n_round_trips += 1
        self._n_bytes += len(request) * len(self._children)
        for each in deferred:
            each(self)
        own = step(self)
        return merge_all(merge, [own, *map(self._receive, replies)])

    def load(self, key: Any) -> Any:
        """Return the result of a task, which Dask reads back from disk if it has spilled it."""

        async def look_up() -> Any:
            if key not in self.worker.data:
                raise WorkerLostError(f"The block {key} left the worker {self.worker.address}.")
            return self.worker.data[key]

        return self._finish(self._start(look_up()))

    def has_room(self) -> bool:
        """Say whether the worker is far from having to spill."""
        limit = self.worker.memory_manager.memory_limit
        return not limit or self.worker.monitor.get_process_memory() < _ROOMY_SHARE * limit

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
                error.add_note(f"Raised on the worker {self.worker.address}:\n{frames}")
            return Reply(None, error.with_traceback(None), self.notices, 0, 0).to_frames()

    async def _send(self, worker: str, message: dict[str, Any]) -> Any:
        return await getattr(self.worker.rpc(worker), message.pop("op"))(**message)

    def _start(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        pending = asyncio.run_coroutine_threadsafe(coroutine, self.worker.loop.asyncio_loop)
        self._pending.add(pending)
        pending.add_done_callback(self._pending.discard)
        if self._is_closed:
            pending.cancel()
        return pending

    def _finish(self, pending: Future[Any]) -> Any:
        try:
            return pending.result()
        except CancelledError:
            raise WorkerLostError(f"The worker {self.worker.address} is closing.") from None

    def _receive(self, pending: Future[Frames]) -> Any:
        frames = self._finish(pending)
        reply = Reply.from_frames(frames)
        self._n_bytes += sum(map(len, frames)) + reply.n_bytes
        self.notices |= reply.notices
        if reply.error is not None:
            raise reply.error
        return reply.value


def _do_nothing(*arguments: object) -> None:
    pass


def drop(runner: StepRunner, name: str) -> None:
    """Be the step that frees a value."""
    runner.store.pop(name, None)


def relay(runner: StepRunner, step: Step, merge: Merge) -> Any:
    """Be the step that runs another step on a runner's whole subtree."""
    return runner.call(step, merge)
