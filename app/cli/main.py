"""`unlensed`. Commands are imported only when they run, so that help is instant."""

import atexit
import gc
import io
import logging
import signal
import sys
from pkgutil import resolve_name
from typing import NoReturn

import click

from unlensed.app.cli.words import rejoined
from unlensed.reconstruction.core.host import tune_process

_COMMANDS = {
    "devices": "List cameras and ports, and say what is missing.",
    "calibrate": "Find an FZA bench's plates with a point source.",
    "record": "Record a stack, a time-lapse or a burst.",
    "focus": "Find the distance from the sample to the sensor or plate.",
    "reconstruct": "Reconstruct a run or image files.",
    "batch": "Reconstruct many runs, here or on a cluster.",
    "measure": "Count, size and weigh cells or particles.",
    "track": "Follow swimmers in three dimensions.",
    "export": "Write a result or a run in another format.",
    "targets": "Show each of a list of pictures on the display, and record it.",
    "compare": "Put the FZA methods side by side, with their scores.",
    "mask": "Draw a mask of zone plates for fabrication.",
    "dataset": "Make a set of holograms to train on.",
    "train": "Train or fine-tune a network.",
    "evaluate": "Score trained networks on data sets.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"{__package__}.{cmd_name}:command") if cmd_name in _COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        return name, command, rejoined(rest, command) if command else rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(
    "unlensed",
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("--bench", metavar="PROFILE", help="The window's bench: a file, or simulated.")
@click.version_option(package_name="unlensed")
@click.pass_context
def unlensed(context: click.Context, bench: str | None) -> None:
    """Run a lensless-imaging bench. With no command, open the window."""
    if not context.invoked_subcommand:
        gc.disable()  # imports leave nothing to collect, and the window collects for itself
        from unlensed.app.ui.launch import launch

        context.exit(launch(bench))
    if bench:
        raise click.UsageError(f"put --bench after {context.invoked_subcommand}")


def main() -> NoReturn:
    tune_process()
    if _COMMANDS.keys() & sys.argv[1:2]:
        gc.set_threshold(50_000)  # or imports start hundreds of searches that find nothing
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe cannot hold every path
            stream.reconfigure(errors="backslashreplace")
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it logs what it then raises
    # Being told to end must halt the stage and close the run, as Ctrl-C does.
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        if (
            hasattr(signal, name)
            and signal.getsignal(number := getattr(signal, name)) == signal.SIG_DFL
        ):
            signal.signal(number, signal.default_int_handler)
    atexit.register(gc.freeze)  # collecting torch's objects would add 0.2 s to the exit
    try:
        sys.exit(unlensed.main(standalone_mode=False))
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 130)
    except Exception as error:
        from unlensed.app.common.errors import explain, is_expected

        if not is_expected(error):
            raise
        _fail(explain(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"unlensed: {message}", err=True)
    sys.exit(status)
