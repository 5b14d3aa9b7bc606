"""Finding a phrase among the lines that were read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig import InputError
from macrig.machine.geometry import Box
from macrig.machine.text.phrases import Line, Word, find_phrase, nearest_phrase


def line(text, left=0, top=0):
    """Each character is 6 pixels wide."""
    words = []
    for word in text.split(" "):
        words += [Word(word, Box(left, top, left + 6 * len(word), top + 10))] if word else []
        left += 6 * len(word) + 6
    return Line(tuple(words))


@pytest.mark.parametrize(
    ("read", "phrase"),
    [
        ("Save As...", "Save As…"),
        ("Don't Save", "Don\u2019t Save"),
        ("AutoF ill", "AutoFill"),
        ("lnternet", "Internet"),
        ("The reply is invalid.", "is invalid"),
        ("(3 items)", "3 items"),
    ],
)
def test_what_looks_the_same_matches(read, phrase):
    assert find_phrase([line(read)], phrase)


@pytest.mark.parametrize(
    ("read", "phrase"),
    [
        ("The reply is invalid.", "valid"),
        ("110 items", "10 items"),
        ("3.21 GB", "21 GB"),
        ("3.21 GB", "3"),
        ("1,000 files", "000 files"),
        ("-5 points", "5 points"),
        ("1 2 3", "123"),
        ("Passed", "passed"),
        ("\ufffd0\ufffd items", "0 items"),
    ],
)
def test_a_near_miss_does_not(read, phrase):
    assert not find_phrase([line(read)], phrase)


def test_a_button_comes_before_a_sentence_that_has_its_word():
    lines = [line("Save this note as:"), line("Don't Save   Save", top=50)]
    assert find_phrase(lines, "Save") == [(78, 50, 102, 60)]
    assert find_phrase(lines, "this note") == [(30, 0, 84, 10)]


def test_a_phrase_may_wrap_but_not_jump():
    assert find_phrase([line("has unexpectedly"), line("quit today", top=16)], "unexpectedly quit")
    assert not find_phrase([line("has unexpectedly"), line("quit today", top=60)], "unexpectedly quit")


def test_an_accent_may_follow_its_letter_as_on_macos():
    assert find_phrase([line("Open Café now")], "Cafe\u0301")


def test_empty_text_is_refused():
    with pytest.raises(InputError, match="any screen"):
        find_phrase([line("text")], " ")


def test_the_nearest_phrase():
    lines = [line("File Edit"), line("Building 2 of 4 now", top=50)]
    assert nearest_phrase(lines, "Building 3 of 4") == "Building 2 of 4"
    assert nearest_phrase(lines, "zzz") is None


@given(st.lists(st.text("abXY12.-", min_size=1, max_size=5), min_size=1, max_size=6), st.data())
def test_any_run_of_words_is_found(words, data):
    start = data.draw(st.integers(0, len(words) - 1))
    run = words[start : data.draw(st.integers(start + 1, len(words)))]
    assert find_phrase([line(" ".join(words))], " ".join(run))


def test_a_place_that_wraps_counts_beside_one_that_does_not():
    assert len(find_phrase([line("a red pear and a red"), line("pear too", top=16)], "red pear")) == 2
