"""A progress bar, when there is a terminal to draw it on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from unlensed.reconstruction.result import Monitor, Step


@contextmanager
def progress_bar(*, wanted: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yields `show(fraction, text)`."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda fraction, text: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda fraction, text: bar.update(task, completed=fraction, description=text)


@contextmanager
def monitored(what: str, measure: str = "residual") -> Iterator[Monitor]:
    with progress_bar() as show:
        text = what

        def monitor(step: Step) -> None:
            nonlocal text
            if step.residual is not None:
                text = f"{what}, {measure} {step.residual:.4g}"
            show(step.fraction, text)

        yield monitor
