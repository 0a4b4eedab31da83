"""Fills the HTML templates. Everything put into them is escaped, unless it is Markup."""

import functools
from typing import Any

import jinja2

from coalkit.version import VERSION


def render_page(template_name: str, **context: Any) -> str:
    """One self-contained page, from a template in report/templates."""
    return _environment().get_template(template_name).render(context)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("coalkit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["version"] = VERSION
    return environment
