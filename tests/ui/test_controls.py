"""Pop-ups, lists, scroll bars, moving and resizing, and text read by OCR, on a scripted back end."""

import re
from dataclasses import replace

import pytest
from macrig import GuestError, GuestTimeout, InputError, expect
from macrig.now.views import LIMITS as NOW_LIMITS
from macrig.ui.backend import Limits
from macrig.ui.inspection import locator_lines
from macrig.ui.model import Element
from support.scripted import window


def choices(kind, *titles):
    return tuple(Element(kind, t, t != "Dim", checked=False, number=n) for n, t in enumerate(titles, 1))


FONT = Element(
    "pop-up", "Font:", text="Chicago", value=1, choices=choices("menu item", "Chicago", "Geneva", "Dim")
)
LABEL = Element("label", "Fruit:", text="Fruit:", box=(0, 50, 40, 66))
FRUIT = Element("list", "", value=0, box=(0, 70, 90, 150), choices=choices("row", "Pears", "Figs", "Figs"))
BAR = Element("scroll bar", "", text="0", value=0, span=(0, 50))
OWN_BAR = replace(BAR, box=(90, 69, 106, 151))
"""The list's, which `scroll_bar()` does not find."""


@pytest.fixture
def program(mac):
    shown = window("Form", FONT, LABEL, FRUIT, OWN_BAR, BAR, Element("field", ""))
    return mac.start("Controls", replace(shown, box=(10, 40, 210, 240)))


@pytest.fixture
def form(mac, program):
    return mac.application("Controls").window("Form")


def change(program, kind, **facts):
    [shown] = program.windows
    elements = tuple(replace(item, **facts) if item.kind == kind else item for item in shown.elements)
    program.windows = [replace(shown, elements=elements)]


def test_each_control_is_set_once_and_read_back(mac, form):
    font, fruit, bar = form.popup("Font"), form.list("Fruit"), form.scroll_bar()
    for _ in range(2):
        font.select("Geneva")
        fruit.select("Figs", nth=1)
        bar.scroll_to(50)
    assert mac.acts("pick", "scroll") == ["Font: > Geneva", " > Figs", ""]
    assert [(each.text, each.value) for each in (font, fruit, bar)] == [
        ("Geneva", 2),
        ("Figs", 3),
        ("50", 50),
    ]
    assert fruit.items == ["Pears", "Figs", "Figs"]
    expect(bar).to_have_value(50)
    expect(bar).not_to_have_value(0)
    with pytest.raises(AssertionError, match="to have the value 1, and after 30 s its value is 2"):
        expect(font).to_have_value(1)


def test_what_cannot_be_set_is_explained_and_nothing_is_done(mac, form):
    for mistake, kind, words in [
        (lambda: form.popup().select("Genova"), GuestTimeout, "has 'Chicago', .*nearest title is 'Geneva'"),
        (lambda: form.popup().select("Dim"), GuestTimeout, "it is disabled"),
        (lambda: form.popup("Size").select("9"), GuestTimeout, "'Form' has pop-up 'Font:'"),
        (lambda: form.list().select("Figs"), GuestError, "matches 2 things.*nth=0"),
        (lambda: form.list().select(3), InputError, "a title is text"),
        (lambda: form.scroll_bar().scroll_to(51), GuestTimeout, "it goes from 0 to 50, not to 51"),
        (lambda: form.scroll_bar().scroll_to("1"), InputError, "a whole number"),
        (lambda: expect(form.scroll_bar()).not_to_have_value("0"), InputError, "a whole number"),
        (lambda: expect(form.label()).not_to_have_value(1), AssertionError, "has none"),
        (lambda: form.label().value, GuestError, "it has none"),
        (lambda: form.move_to((1, 2, 3, 4)), InputError, "to a point"),
        (lambda: form.move_to((1, 40000)), InputError, "to 32767 pixels"),
        (lambda: form.resize(100, 20), InputError, "height is from 21"),
    ]:
        with pytest.raises(kind, match=words):
            mistake()
    assert mac.done == []


def test_an_act_that_does_not_read_back_fails_and_is_not_repeated(mac, program, form):
    mac.limits = Limits(fills_any_field=True)
    program.on = dict.fromkeys(["pick", "scroll", "move", "resize", "fill"], lambda: None)
    change(program, "list", choices=tuple(replace(row, checked=row.number < 3) for row in FRUIT.choices))
    for act, words in [
        (lambda: form.popup().select("Geneva"), "the pop-up has 'Chicago' selected"),
        (lambda: form.list().select("Pears"), "the list has 'Pears', 'Figs' selected"),
        (lambda: form.scroll_bar().scroll_to(9), "scrolled to 9, and its value is 0"),
        (lambda: form.move_to((0, 30)), r"corner is at \(10, 40\)"),
        (lambda: form.resize(90, 90), "it is 200 by 200"),
        (lambda: form.field().fill("x"), "filled with 'x', and holds ''"),
    ]:
        with pytest.raises(GuestTimeout, match=words) as error:
            act()
        assert error.value.category == "no-effect"
    assert len(mac.done) == 6


def test_choices_that_cannot_be_read_meet_no_expectation(program, form):
    change(program, "list", choices=(), choices_unread="its cells are drawn")
    fruit = form.list()
    for use in [
        lambda: expect(fruit).to_have_text(""),
        lambda: expect(fruit).not_to_contain_text("Figs"),
        lambda: expect(fruit).to_have_value(0),
        lambda: expect(fruit).not_to_have_value(1),
        lambda: fruit.select("Figs"),
        lambda: fruit.items,
        lambda: fruit.value,
        lambda: fruit.text,
    ]:
        with pytest.raises(GuestError, match="its cells are drawn"):
            use()


def test_a_control_of_unknown_kind_may_be_the_one_that_is_missing(program, form):
    program.windows = [window("Form", Element("control", ""))]
    with pytest.raises(AssertionError, match="kind cannot be read"):
        expect(form.scroll_bar()).to_be_hidden()


def test_a_window_is_moved_and_resized(form):
    form.move_to((30, 50))
    form.resize(100, 80)
    assert form.box == (30, 50, 130, 130)


def test_a_back_end_that_fills_any_field_needs_no_tab(mac, program, form):
    mac.limits = Limits(fills_any_field=True)
    form.field().fill("one\ntwo")
    assert mac.acts("key", "fill") == ["one\rtwo"]
    change(program, "field", text_doubt="its text is paged out")
    with pytest.raises(GuestTimeout, match="cannot be read back: its text is paged out"):
        form.field().fill("")


def test_a_field_whose_text_is_only_on_the_screen_is_read_back_by_ocr(mac, program, form):
    def perform(action, *_):
        if action.verb == "fill":
            return {}
        *others, field = action.window.elements
        return {"window": replace(action.window, elements=(*others, replace(field, text="Note")))}

    change(program, "field", text_doubt="its text is private")
    mac.limits, mac.perform = Limits(fills_any_field=True, reads_screen=True), perform
    form.field().fill("Note")
    with pytest.raises(GuestTimeout, match="cannot be read back"):
        form.field().fill("Not")


def test_what_now_cannot_do_is_refused_at_once(mac, form):
    mac.limits = NOW_LIMITS
    for use in (form.popup, form.list, lambda: form.scroll_bar().scroll_to(1)):
        with pytest.raises(InputError, match=r"NOW cannot.*vm\.launch") as error:
            use()
        assert error.value.category == "unsupported"


def test_each_new_kind_is_listed_as_a_locator(mac, program):
    calls = [line.rpartition(".")[2] for line in locator_lines(mac.read(None, 0), "mac")]
    assert {"popup('Font:')", "list()", "scroll_bar()"} < set(calls)


@pytest.fixture
def drawing(mac, program):
    mac.limits = Limits(reads_screen=True)
    program.windows = [replace(window("Form"), text_unread="the program draws it")]
    program.drawn = "Total\n42 pears"


def test_ocr_shows_that_text_is_there(mac, form, drawing):
    expect(form).to_contain_text("42")
    expect(form.label("Total")).to_be_visible()
    assert (form.text, form.label(re.compile("pears")).text) == ("Total\n42 pears", "42 pears")
    assert len(mac.acts("read screen")) == 4


def test_ocr_never_shows_that_text_is_absent(mac, program, form, drawing):
    for use in [
        lambda: expect(form).not_to_contain_text("Error"),
        lambda: expect(form).not_to_have_text("Error"),
        expect(form.label("Error")).to_be_hidden,
    ]:
        with pytest.raises(AssertionError):
            use()
    assert mac.acts("read screen") == []
    with pytest.raises(AssertionError):
        expect(form).to_have_text("Total\n42 pears")
    for program.drawn in ("", None):
        with pytest.raises(GuestError, match="the program draws it"):
            _ = form.text


def test_ocr_is_used_sparingly(mac, program, form, drawing):
    with pytest.raises(AssertionError, match=r"its text is 'Total\\n42 pears'"):
        expect(form).to_contain_text("43")
    assert 5 < len(mac.acts("read screen")) < 15
    mac.done.clear()
    mac.limits = Limits()
    with pytest.raises(AssertionError, match="the program draws it"):
        expect(form).to_contain_text("42")
    mac.limits, program.windows = Limits(reads_screen=True), [window("Form", LABEL)]
    with pytest.raises(AssertionError, match="its text is 'Fruit:'"):
        expect(form).to_contain_text("42")
    assert mac.done == []
