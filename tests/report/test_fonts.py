import logging
import warnings

from coalkit import parse_newick
from coalkit.drawing import style
from coalkit.drawing.tree import draw_tree


def test_letters_that_the_font_lacks_give_one_plain_note(caplog):
    style._note_missing_letters.cache_clear()
    with warnings.catch_warnings(), caplog.at_level(logging.INFO, "coalkit"):
        warnings.simplefilter("error")
        for _ in range(2):
            figure = style.new_figure(4, 3)
            draw_tree(figure.add_subplot(), parse_newick("((日本:1,भारत:1):1,C:2);"))
            assert "日本" in style.to_svg(figure) and style.to_pdf(figure).startswith(b"%PDF")
    assert ["shows boxes" in message for message in caplog.messages] == [True]
