"""`coalkit draw`."""

from pathlib import Path
from typing import Any

import click

from coalkit.cli import options
from coalkit.cli.help import Grouped


@click.command("draw", cls=Grouped, first="tips italic pies bare output force")
@click.argument("result", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--tips",
    type=options.INPUT_FILE,
    help="A table of the tips in the order that you want, each with any new name and colour.",
)
@click.option(
    "--italic/--upright", default=None, help="The style of the names.  [default: italic for Latin binomials]"
)
@click.option("--pies", is_flag=True, help="Show the shares of the gene trees' quartets at each node.")
@click.option("--bare", is_flag=True, help="Leave out the numerals of clades and the intervals of lengths.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="The folder for the figures.",
)
@click.option("--force", is_flag=True, help="Replace earlier figures in that folder.")
def command(result: Path, output: Path, force: bool, **style: Any) -> None:
    """Draw a stored tree, graph or dated history again.

    RESULT is a folder that infer or date wrote, or its JSON. Nothing is fitted again. The figures are
    written as SVG and PDF.
    """
    from coalkit.drawing.style import saved_figures
    from coalkit.report.claim import claim_folder
    from coalkit.report.folder import stored_command, write_result
    from coalkit.report.redrawing import draw, stored_file

    if stored_command(output) not in (None, "draw"):
        raise click.UsageError(f"{output} holds a fitted result; choose another folder for the figures.")
    with claim_folder(output, force):
        files, _ = saved_figures(draw(result, **style))
        inputs = [stored_file(result), style["tips"]]
        write_result(output, "draw", {}, files, options=style, inputs=inputs, force=force)
    click.echo("\n".join(str(output / name) for name in files))
