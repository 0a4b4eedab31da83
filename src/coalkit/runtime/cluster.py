"""Runs tasks on a Dask cluster. Dask is an optional extra, so only `connect` imports it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from coalkit.errors import InputError

CONNECT_SECONDS = 15


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: dict[int, tuple[Any, Any]] = {}

    def map(self, function: Callable[[Any, Any], Any], shared: Any, items: Iterable[Any]) -> Iterator[Any]:
        """Dask's own Executor would fetch results in the background, and log tracebacks on Ctrl-C.

        Nothing here needs cancelling: the scheduler drops the tasks of a client that has closed.
        """
        handle = self._send_once(shared)
        return map(_collect, [self._client.submit(function, handle, item, pure=False) for item in items])

    def _send_once(self, shared: Any) -> Any:
        if id(shared) not in self._sent:
            # Unlike scattered data, a task's result is rebuilt if its worker dies.
            handle = self._client.submit(_Parcel.open, _Parcel(shared), pure=False)
            # Holding the object keeps its id from being reused.
            self._sent[id(shared)] = (shared, handle)
        return self._sent[id(shared)][1]


def _collect(future: Any) -> Any:
    result = future.result()
    # Otherwise its destructor does this, where Python would swallow a Ctrl-C.
    future.release()
    return result


class _Parcel:
    """Hides a value from Dask, which would otherwise walk and rebuild the containers inside it."""

    def __init__(self, contents: Any) -> None:
        self._contents = contents

    def open(self) -> Any:
        return self._contents


@contextmanager
def connect(scheduler: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "a scheduler needs the cluster extra: run pip install '.[cluster]' in coalkit's source folder"
        ) from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answered at {scheduler} ({error}); check that it is running"
        ) from None
    with client:
        try:
            yield Cluster(client)
        # Dask raises one of several errors, depending on what it was doing when the connection broke.
        except Exception as error:
            if client.status == "running":
                raise
            raise ConnectionError(
                f"the connection to the Dask scheduler at {scheduler} was lost; start it and run again"
            ) from error
