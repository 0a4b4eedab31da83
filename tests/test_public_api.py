import re
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import coalkit
from coalkit.cli.main import COMMANDS, main

PRINT_ALL_HELP = """
import sys
import click
from coalkit.cli.main import main

waiting = [([], main)]
for words, command in waiting:
    main([*words, "--help"], prog_name="coalkit", standalone_mode=False)
    if isinstance(command, click.Group):
        waiting += [([*words, name], command.get_command(None, name)) for name in command.list_commands(None)]
print("heavy:", sorted({"numba", "numpy"} & set(sys.modules)))
"""


def test_help_imports_neither_numba_nor_numpy():
    result = subprocess.run(
        [sys.executable, "-c", PRINT_ALL_HELP], capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 0, result.stderr
    assert all(f"coalkit {name}" in result.stdout for name in COMMANDS)
    assert result.stdout.splitlines()[-1] == "heavy: []"


@pytest.mark.parametrize("name", [name for name in coalkit.__all__ if name != "__version__"])
def test_public_names_load_and_are_documented(name):
    value = getattr(coalkit, name)
    assert value.__name__ == name
    assert value.__doc__
    # A dataclass with no docstring is given its signature as one.
    assert not value.__doc__.startswith(f"{name}(")


def test_other_names_are_not_attributes():
    assert not hasattr(coalkit, "pack_loci")


@pytest.mark.parametrize("name", ["infer", "date", "fstats", "sources", "scan", "demography", "draw"])
def test_help_lists_each_option_once_and_a_few_main_ones_first(name):
    command = main.get_command(None, name)
    sections = CliRunner().invoke(main, [name, "--help"]).stdout.partition("\nMain options:\n")[2]
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", sections, re.MULTILINE)
    shown = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    assert sorted(listed) == sorted(["--help", *(max(each.opts, key=len) for each in shown)])
    assert 2 <= sections.partition("\n\n")[0].count("\n  -") < 10
