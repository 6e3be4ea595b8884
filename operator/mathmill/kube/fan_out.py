"""Work on many items at once, where one item's failure is no other's."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from mathmill.api.errors import MathmillError, TransientError
from mathmill.lineage.ledger import Ledger
from mathmill.lineage.records import Change

THREADS = 4
MOST_CHANGES_AT_ONCE = 1000


def for_each[ItemT, ResultT](
    act: Callable[[ItemT], ResultT], items: Sequence[ItemT]
) -> tuple[dict[ItemT, ResultT], dict[ItemT, Exception]]:
    """The results and the errors, by item."""
    results: dict[ItemT, ResultT] = {}
    errors: dict[ItemT, Exception] = {}
    pending = iter(items)

    def drain() -> None:
        for item in pending:
            try:
                results[item] = act(item)
            except Exception as error:
                errors[item] = error

    # Threads of its own, so that a namespace whose calls hang holds up no other.
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(min(THREADS, len(items)) - 1):
            pool.submit(drain)
        drain()
    return {item: results[item] for item in items if item in results}, errors


def commit_each(ledger: Ledger, changes: Sequence[Change]) -> list[bool | Exception]:
    """Whether each was accepted, or why the database cannot hold it. An outage raises."""
    if not changes:
        return []
    if len(changes) <= MOST_CHANGES_AT_ONCE:
        try:
            return [*ledger.commit(changes)]
        except TransientError:
            raise
        except MathmillError as error:
            ledger.refresh()  # Raises if no change is to blame.
            if len(changes) == 1:
                return [error]
    middle = len(changes) // 2
    return commit_each(ledger, changes[:middle]) + commit_each(ledger, changes[middle:])
