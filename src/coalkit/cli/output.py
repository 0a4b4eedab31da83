"""Where a command's result goes: standard output, and the folder of -o."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coalkit.cli.messages import print_result

if TYPE_CHECKING:
    from coalkit.report.folder import Content


@dataclass(frozen=True)
class Output:
    as_json: bool
    folder: Path | None
    force: bool

    def show(self, result: Mapping[str, Any], text: str) -> None:
        from coalkit.report.folder import to_json

        print_result(to_json(result) if self.as_json else text)

    def write(
        self,
        result: Mapping[str, Any],
        files: Mapping[str, "Content"],
        options: Mapping[str, Any],
        inputs: Iterable[Any],
    ) -> None:
        from coalkit.report.folder import write_result

        if self.folder is not None:
            context = click.get_current_context()
            command = context.command_path.removeprefix(context.find_root().command_path).strip()
            write_result(
                self.folder, command, result, files, options=options, inputs=inputs, force=self.force
            )


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --json, -o and --force, which the command receives as `output`. The folder is claimed first."""

    @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
    @click.option(
        "-o",
        "--output",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Also write result.json and the other result files to this folder.",
    )
    @click.option("--force", is_flag=True, help="Replace an earlier result in the output folder.")
    @functools.wraps(command)
    def run(as_json: bool, output: Path | None, force: bool, **arguments: Any) -> None:
        from coalkit.report.claim import claim_folder

        with claim_folder(output, force):
            command(output=Output(as_json, output, force), **arguments)

    return run
