"""Compiling and running Forth in QEMU."""

import contextlib

import pytest
from macrig import ClassicFile
from macrig.now.formats.receipts import TestReceipt
from PIL import ImageChops
from support.bare_guest import Refusal, frame, refused
from support.guest_desk import Application, forth_application
from support.guest_projects import build, dialog_items, press_ok, sample, stage, status


@pytest.fixture
def host(booted):
    return booted[1]


def built(host, source):
    return build(host, stage(host, sample(host, "hello", lambda _: source)))


def launch(host, source):
    rows = built(host, source)
    assert rows["State"] == "succeeded", rows["Transcript"]
    host.command("development-run", productRef=rows["Product"])


def wait_for_exit(host):
    host.until(lambda: "Tide" not in host.processes())


@pytest.mark.parametrize(
    ("name", "text"),
    [("hello", "Hello from macrig"), ("repair", "Repaired and rebuilt"), ("slow", "Worth the wait")],
)
def test_each_sample_shows_its_dialog_until_ok_is_pressed(host, name, text):
    candidate = stage(host, sample(host, name))
    product = build(host, candidate)["Product"]
    assert (
        TestReceipt.from_rows(host.command("development-test", productRef=product).items()).product_ref
        == product
    )
    assert dialog_items(host)["staticText"]["title"] == text
    press_ok(host)
    wait_for_exit(host)
    host.command("development-stage", action="discard", candidateID=candidate)


def test_the_program_decides_what_is_drawn_and_the_screen_is_otherwise_still(booted):
    guest, host = booted
    host.command("front", target="New Old World")
    before = guest.screen()
    launch(host, ': main  s" one" alert  6 7 * (.) alert ;')
    first, one = dialog_items(host), guest.screen()
    press_ok(host)
    host.until(lambda: dialog_items(host)["staticText"]["title"] == "42")
    left, top, right, bottom = ImageChops.difference(one, guest.screen()).getbbox()
    assert (right - left < 40, bottom - top < 16) == (True, True)
    with refused("element-stale"):
        host.command("ditemact", element=first["pushButton"]["ref"], item=1)
    host.command("key", named="return")
    wait_for_exit(host)
    host.command("front", target="New Old World")  # The first build leaves ToolServer there.
    assert guest.screen() == before != one


def test_a_program_in_an_alert_ignores_all_but_its_button(host):
    candidate = stage(host, sample(host, "hello"))
    host.command("development-run", productRef=build(host, candidate)["Product"])
    button = dialog_items(host)["pushButton"]["ref"]
    with refused("quit-declined"):
        host.command("quit", target="--wait 1 Tide")
    with refused("candidate-unavailable"):
        host.command("development-stage", action="discard", candidateID=candidate)
    with refused("element-not-found"):
        host.command("ditemact", element=button[:-1] + "x", item=1)
    with refused("not-a-control-item"):
        host.command("ditemact", element=button, item=3)
    host.command("key", named="escape")
    press_ok(host)
    wait_for_exit(host)


def test_a_program_that_ends_at_once_fails_its_test(host):
    with refused("test-assertion-failed"):
        host.command("development-test", productRef=built(host, ": main ;")["Product"])


def test_control_structures_compile(host):
    launch(
        host,
        """
        : sign-of  dup 0< if drop -1 else 0> if 1 else 0 then then ;
        : named  case 1 of 10 endof 2 of 20 endof 0 swap endcase ;
        : sum  0 swap 0 ?do i + loop  6 0 do 1+ 2 +loop ;
        : halves  0 swap begin dup while 2/ swap 1+ swap repeat drop  begin 1+ dup 9 > until ;
        : main  -5 sign-of  2 named +  4 sum +  8 halves +  (.) alert ;
        """,
    )
    assert dialog_items(host)["staticText"]["title"] == str(-1 + 20 + 9 + 10)
    press_ok(host)
    wait_for_exit(host)


@pytest.mark.parametrize(
    ("source", "transcript"),
    [
        (": main ;\nthis is not valid source", 'File "Main.fth"; line 2 # Error: undefined word "this"'),
        (": main 1 if ;", "unbalanced control structure"),
        (": main then ;", "unbalanced control structure"),
        (": main 1 drop", 'the definition of "main" has no ";"'),
        (": other ;", 'the word "main" is not defined'),
        ("include Gone.fth", 'there is no file "Gone.fth"'),
        ("include Main.fth", "includes nest more than 8 deep"),
        ("h# f00100 call", "the compiler crashed"),
    ],
)
def test_a_mistake_fails_the_build_and_is_named(host, source, transcript):
    rows = built(host, source)
    assert (rows["State"], rows["Product"]) == ("failed", "unavailable")
    assert transcript in rows["Transcript"]


def test_an_endless_compile_can_be_cancelled_and_the_next_build_works(host):
    endless = stage(host, sample(host, "hello", lambda _: ": spin begin again ;\nspin"))
    good = stage(host, sample(host, "hello"))
    host.command("development-build", action="start", candidateID=endless)
    assert [status(host)["State"] for _ in range(5)] == ["running"] * 5
    # In one burst, so that no time passes between the two.
    requests = [{"action": "cancel"}, {"action": "start", "candidateID": good}]
    host.channel.sendall(
        b"".join(
            frame({"type": "command.request", "name": "development-build", "args": args}) for args in requests
        )
    )
    assert dict(host.reply()["output"]["development-build"])["State"] == "cancelled"
    assert host.reply()["error"]["code"] == "build-busy"

    def try_again():
        with contextlib.suppress(Refusal):
            return build(host, good)

    assert host.until(try_again)["State"] == "succeeded"


def crash_report(host):
    """What the Finder has to say, if anything."""
    host.command("front", target="Finder")
    finder = Application(host, "Finder")
    if host.until(finder.titles) == ["Desktop"]:
        return None
    message = finder.message()
    finder.dismiss("", "OK")
    return message.partition("because ")[2]


def test_an_uncaught_throw_in_a_product_is_a_crash(host):
    launch(host, ': main  s" Boom" alert  7 throw ;')
    press_ok(host)
    wait_for_exit(host)
    assert crash_report(host) == "an error of type 7 occurred."


@pytest.mark.parametrize(
    ("body", "printed", "error"),
    [
        ('." 2 + 2 = " 2 2 + . cr', b"2 + 2 = 4 \n", None),
        ('." so far" -192 throw', b"so far", -192),
        ('." so far" h# f00100 call', b"so far", 3),
        ("12345 close-window", b"", 1),
        ("no-such-word", None, 3),
    ],
)
def test_a_console_program_adds_to_the_file_beside_it(host, body, printed, error):
    host.put("Work:Tide", forth_application(f": main\n\tconsole {body} ;"), overwrite=True)
    host.put("Work:out", ClassicFile(b"earlier\n"), overwrite=True)
    host.command("launch", target="Macintosh HD:Work:Tide")
    wait_for_exit(host)
    assert host.get("Work:out").data == b"earlier\n" + (printed or b"")
    assert crash_report(host) == (error and f"an error of type {error} occurred.")


def test_source_without_a_main_is_a_crash(host):
    host.put("Work:Tide", forth_application(": other ;"), overwrite=True)
    host.command("launch", target="Macintosh HD:Work:Tide")
    wait_for_exit(host)
    assert crash_report(host) == "an error of type 3 occurred."
