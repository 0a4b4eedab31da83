"""Runs the manual's examples. Those of design.md are run beside that command's tests."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from coalkit.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUN_ELSEWHERE = {"design.md"}
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e-?\d+)?")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def allowing_for_draws(text):
    """Another processor may draw other histories, which moves a value by its Monte Carlo error."""
    if text.lstrip("-").isdigit() and abs(int(text)) > 1:
        return int(text)
    return pytest.approx(float(text), abs=min(max(0.1 * abs(float(text)), 0.02), 0.5))


def assert_shows(shown, printed):
    """Lines of dots stand for lines left out."""
    remaining = iter(printed.splitlines())
    for line in shown.splitlines():
        numbers = [allowing_for_draws(each) for each in NUMBER.findall(line)]
        assert line == "..." or any(
            NUMBER.sub("#", other).split() == NUMBER.sub("#", line).split()
            and [float(each) for each in NUMBER.findall(other)] == numbers
            for other in remaining
        ), f"{line!r} is not in:\n{printed}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in RUN_ELSEWHERE and blocks(page, "(?:console|python)")],
    ids=lambda page: page.name,
)
def test_examples_run_as_shown(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "console"):
        for command, shown in re.findall(
            r"^\$ (.*?[^\\])\n((?:[^$].*?\n)*?)(?=\$ |\Z)", block, re.DOTALL | re.MULTILINE
        ):
            program, *arguments = shlex.split(command.replace("\\\n", ""))
            if program == "cat":
                assert_shows(shown, Path(*arguments).read_text(encoding="utf-8"))
                continue
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("coalkit", 0), result.output
            assert_shows(shown, result.output)
    names = {"__name__": "manual"}
    for block in blocks(page, "python"):
        exec(block, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings}, (
                anchor
            )
