"""Asking the operator at the terminal."""

import sys
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

import click


def ask(request: str) -> Future[bool]:
    """The answer is awaited on a thread of its own, so that Ctrl-C still works."""
    answer: Future[bool] = Future()

    def listen() -> None:
        click.echo(f"{request} Then press Enter. ", err=True, nl=False)
        # Unbuffered: a thread that waits inside `sys.stdin` would abort the program's exit.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
            done = bool(keyboard.readline())
        with suppress(InvalidStateError):
            answer.set_result(done)

    threading.Thread(target=listen, daemon=True).start()
    return answer
