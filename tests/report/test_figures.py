from xml.etree import ElementTree

import jinja2

import coalkit
from coalkit.drawing.style import inline_svg, new_figure, to_pdf, to_svg
from coalkit.report import page

NAME = '<b>"A" & $x^$'


def labelled_figure():
    figure = new_figure(3, 2)
    figure.add_subplot().set_title(NAME, parse_math=False)
    return figure


def test_names_stay_text_in_svg():
    svg = ElementTree.fromstring(inline_svg(labelled_figure()))
    assert NAME in [text.text for text in svg.iterfind(".//{*}text")]


def test_the_same_figure_gives_the_same_bytes():
    assert to_svg(labelled_figure()) == to_svg(labelled_figure())
    pdf = to_pdf(labelled_figure())
    assert pdf.startswith(b"%PDF")
    assert pdf == to_pdf(labelled_figure())


def test_pages_escape_names_but_not_figures(monkeypatch):
    environment = page._environment()
    source = '{% extends "base.html" %}{% block body %}{{ name }}{{ figure }}{% endblock %}'
    loader = jinja2.ChoiceLoader([jinja2.DictLoader({"test.html": source}), environment.loader])
    monkeypatch.setattr(environment, "loader", loader)
    html = page.render_page("test.html", name=NAME, figure=inline_svg(new_figure(1, 1)))
    assert "&lt;b&gt;&#34;A&#34; &amp; $x^$<svg" in html
    assert f"coalkit {coalkit.__version__}" in html
