from collections.abc import Callable, Iterable, Iterator


def in_runs[ItemT](
    items: Iterable[ItemT], most: int, size_of: Callable[[ItemT], int]
) -> Iterator[list[ItemT]]:
    """Neighbouring items whose sizes add up to at most `most`. A larger item is alone in its run."""
    run: list[ItemT] = []
    total = 0
    for item in items:
        size = size_of(item)
        if run and total + size > most:
            yield run
            run, total = [], 0
        run.append(item)
        total += size
    if run:
        yield run
