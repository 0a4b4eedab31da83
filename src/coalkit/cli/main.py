"""The `coalkit` command: finds subcommands, and turns errors into one message and an exit status."""

import atexit
import gc
import importlib
import logging
import os
import sys
from typing import Any

import click

from coalkit.cli.messages import messages_on_stderr
from coalkit.errors import InputError
from coalkit.version import VERSION

COMMANDS = (
    "infer",
    "populations",
    "date",
    "draw",
    "fstats",
    "sources",
    "scan",
    "prob",
    "loci",
    "genetrees",
    "simulate",
    "demography",
    "design",
    "stells",
    "compile",
)
BAD_INPUT = 2
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"coalkit.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with messages_on_stderr():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            click.echo(f"Error: {_describe(error)}", err=True)
            sys.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(INTERRUPTED)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


@click.group(cls=_Commands, context_settings={"help_option_names": ["--help"], "max_content_width": 100})
@click.version_option(VERSION, prog_name="coalkit")
def main() -> None:
    """Find how populations split and mixed, and when, from genotypes or gene trees."""
    # No command uses BLAS's threads, which spin for a while even when they are only started.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba's and our own many small objects live to the end, so scanning them for cycles is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Dask logs tracebacks here when an exchange is cut short. A failure that matters is raised as well.
    for name in ("distributed.batched", "distributed.client", "tornado.application"):
        logging.getLogger(name).disabled = True
