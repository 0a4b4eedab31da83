"""Options that several commands share."""

from pathlib import Path

import click

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)


def comma_separated(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    """A callback that splits `A,B` into names."""
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
output = click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write result.json and the other result files to this folder.",
)
force = click.option("--force", is_flag=True, help="Replace an earlier result in the output folder.")
seed = click.option(
    "--seed",
    type=click.IntRange(min=0, max=2**63 - 1),
    metavar="N",
    help="Fixes the result, whatever the number of threads.  [default: drawn, and recorded]",
)
threads = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="Threads to use.  [default: all cores]"
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
populations = click.option("--populations", type=INPUT_FILE, help="Maps samples or leaves to populations.")
rooted = click.option(
    "--rooted/--unrooted",
    default=None,
    help="Whether to trust the gene trees' roots. Overrides [&R] and [&U] marks.",
)
