"""The progress displays of verbose fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

OnIteration = Callable[[str, int, float, float], None]
Say = Callable[[str], None]


@contextmanager
def status(verbose: bool, *, animated: bool = True) -> Iterator[Say]:
    """Give a function that redraws one status line on standard error, if `verbose`."""
    if not verbose:
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=animated, redirect_stdout=False
    ) as progress:
        task = progress.add_task("reading the data")
        yield lambda text: progress.update(task, description=text, refresh=True)


@contextmanager
def display(verbose: bool) -> Iterator[OnIteration | None]:
    """Give a function that shows a fit's iterations, or None if not `verbose`."""
    with status(verbose, animated=False) as say:

        def report(stage: str, iteration: int, passes: float, objective: float) -> None:
            say(f"iteration {iteration}, {passes:.1f} passes, objective {objective:.7g} ({stage})")

        yield report if verbose else None


@contextmanager
def bar(verbose: bool, title: str, steps: int) -> Iterator[Callable[[], None]]:
    """Give a function that any thread may call to advance a bar on standard error."""
    if not verbose:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(title, total=steps)
        yield lambda: progress.advance(task)


@contextmanager
def meter(verbose: bool) -> Iterator[Callable[[str, float | None], None]]:
    """Give a function that sets the text of a passing bar, and its share if that is known."""
    if not verbose:
        yield lambda text, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        yield lambda text, share: progress.update(
            task, description=text, completed=share, total=None if share is None else 1
        )
