"""The progress displays of verbose fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, int, float, float], None]


@contextmanager
def display(verbose: bool) -> Iterator[Report | None]:
    """Give a function that redraws one status line on standard error, or None if not `verbose`."""
    if not verbose:
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False
    ) as progress:
        task = progress.add_task("reading the data")

        def report(stage: str, iteration: int, passes: float, objective: float) -> None:
            status = (
                f"iteration {iteration}, {passes:.1f} passes, objective {objective:.7g} ({stage})"
            )
            progress.update(task, description=status, refresh=True)

        yield report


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
