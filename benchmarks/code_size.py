"""The size of the source, and the numeric constants of infer's search, assessment and evidence.

python -m benchmarks.code_size [--list]
"""

import ast
import itertools
from pathlib import Path

import click

from harness.simulated import print_header, print_row

SOURCE = Path(__file__).parents[1] / "src" / "coalkit"
COUNTED = ("analyses/infer", "evidence", "statistics")
TARGET_LINES, TARGET_CONSTANTS = 37_000, 120


def numeric_constants(path):
    """Each name in capitals whose value holds a number, and whether a reason follows it."""
    body = ast.parse(path.read_text(encoding="utf-8")).body
    for statement, following in itertools.zip_longest(body, body[1:]):
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value is not None:
            values = [each.value for each in ast.walk(statement.value) if isinstance(each, ast.Constant)]
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            names = [each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)]
            is_table = any(isinstance(each, ast.Lambda) for each in ast.walk(statement.value))
            if any(type(value) in (int, float) for value in values) and not is_table:
                yield from ((name, isinstance(following, ast.Expr)) for name in names if name.isupper())


@click.command(help=__doc__)
@click.option("--list", "listed", is_flag=True, help="Name every constant.")
def main(listed):
    files = [path for path in SOURCE.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    constants = [
        (path.relative_to(SOURCE), *found)
        for folder in COUNTED
        for path in sorted((SOURCE / folder).rglob("*.py"))
        for found in numeric_constants(path)
    ]
    print_header("what", "now", "target")
    print_row("lines", sum(path.read_bytes().count(b"\n") for path in files), TARGET_LINES)
    print_row("numeric constants", len(constants), TARGET_CONSTANTS)
    print_row("of those, without a reason", sum(not has_reason for *_, has_reason in constants), 0)
    for path, group in itertools.groupby(constants, lambda each: each[0]) if listed else ():
        print(f"{path}:", *(name + "?" * (not has_reason) for _, name, has_reason in group))


if __name__ == "__main__":
    main()
