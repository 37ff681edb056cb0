from hypothesis import given
from hypothesis import strategies as st

from annotation.differences import MAX_WORDS, differences

texts = st.text("ab \n", max_size=40)


def joined(pieces, without):
    return "".join(piece.text for piece in pieces if piece.change != without)


@given(texts, texts)
def test_the_pieces_add_up_to_both_texts(old, new):
    pieces = differences(old, new)
    assert (joined(pieces, "added"), joined(pieces, "removed")) == (old, new)


def test_one_changed_word_in_a_long_text_is_found():
    filler = "word " * MAX_WORDS
    changed = differences(f"{filler}weak {filler}", f"{filler}low {filler}")
    assert changed[1:-1] == [("removed", "weak"), ("added", "low")]


def test_a_long_rewrite_is_shown_whole():
    old, new = "a b " * MAX_WORDS + "x", "b a " * MAX_WORDS + "y"
    assert differences(old, new) == [("removed", old), ("added", new)]
