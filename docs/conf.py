"""Sphinx's settings. Build the site with `sphinx-build -W docs build/site`."""

import coalkit

project = "coalkit"
release = coalkit.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "code"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "imported-members": True,
    "inherited-members": "Exception, BaseException",
}
maximum_signature_line_length = 90
# They would turn the two hyphens of an option into a dash.
smartquotes = False
