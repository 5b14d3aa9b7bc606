"""Dialling, framing and keepalive, on the guest's own clock."""

import struct

import pytest
from macrig import ClassicFile
from support.bare_guest import HEADER, HOST_HELLO, frame
from support.native_guest import ACK

LIST = {"type": "process.list", "id": 5}


def seconds_until_next_dial(guest):
    since = guest.now
    guest.wait(lambda: guest.dials, 60)
    return (guest.dials[0].dialled_at - since) / 1000


def test_the_extension_dials_five_seconds_after_a_good_handshake(guest):
    host = guest.answer(None)
    guest.sleep(7)
    assert not guest.dials
    host.send(HOST_HELLO)
    assert 4.9 < seconds_until_next_dial(guest) <= 5
    resident = guest.answer().hello
    assert "role" not in host.hello
    assert (resident["role"], resident["name"], resident["os"]) == (
        "resident",
        host.hello["name"],
        host.hello["os"],
    )


def test_redialling_backs_off_until_a_handshake_succeeds(guest):
    waits = []
    for answer in [None] * 6 + [HOST_HELLO]:
        host = guest.answer(answer)
        if answer:
            guest.answer()
        host.channel.close()
        waits.append(seconds_until_next_dial(guest))
    assert waits == [2, 4, 8, 16, 30, 30, 2]


def test_the_preferences_give_the_port_and_a_fixed_interval(native, make_disk):
    preferences = ClassicFile(struct.pack(">4shH64s28xh", b"NOWp", 29, 6000, b"10.0.2.2", 7))
    with native(make_disk({"System Folder:Preferences:New Old World Prefs": preferences})) as guest:
        for _ in range(2):
            channel = guest.answer(None).channel
            channel.close()
            assert (channel.ports[0], seconds_until_next_dial(guest)) == (6000, 7)


def test_a_host_has_eight_seconds_to_say_hello(guest):
    channel = guest.answer(None).channel
    guest.wait(lambda: channel.ended, 60)
    assert guest.now - channel.dialled_at == 8000


@pytest.mark.parametrize("contract", [1, "2", None])
def test_another_contract_is_refused_with_the_guests_own(guest, contract):
    host = guest.answer({**HOST_HELLO, "contract": contract})
    refusal = host.receive()
    assert (refusal["type"], refusal["contract"], host.channel.ended) == ("refuse", 2, True)


def test_a_request_before_the_hello_ends_the_connection(guest):
    with pytest.raises(EOFError):
        guest.answer(LIST).receive()


def test_it_pings_twice_and_leaves_a_silent_host_after_65_seconds(guest, host):
    guest.wait(lambda: host.channel.ended, 100)
    assert guest.now == 65_000
    assert [host.receive(), host.receive()] == [{"type": "ping", "id": 1}, {"type": "ping", "id": 2}]


def test_pongs_keep_the_connection(guest, host):
    for _ in range(5):
        guest.sleep(30)
        host.send({**host.receive(), "type": "pong"})
    assert "Finder" in host.processes()


def test_it_redials_after_a_bye(guest, host):
    host.send({"type": "bye"})
    assert host.channel.ended
    assert seconds_until_next_dial(guest) == 2


def test_a_frame_over_32768_bytes_drops_the_link(host):
    host.channel.sendall(HEADER.pack(1, 0, 1, 32769))
    assert host.channel.ended


@pytest.mark.parametrize(("requests", "dropped"), [(8, False), (9, True)])
def test_the_reply_queue_holds_eight_frames(host, requests, dropped):
    host.channel.sendall(frame(LIST) * requests)
    assert host.channel.ended == dropped


def test_a_packet_cut_short_at_any_byte_is_ignored(guest, host):
    packet = host.channel.segment(ACK, data=frame({"type": "bye"}))
    for size in range(len(packet)):
        guest.deliver(packet[:size])
    guest.run(0)
    assert not guest.off
    assert "Finder" in host.processes()


def test_json_is_searched_and_not_parsed(host):
    host.send(
        {"type": "command.request", "args": {"id": 44, "name": "mirror"}, "id": 3, "name": "development"}
    )
    reply = host.reply()
    assert (reply["id"], list(reply["output"])) == (44, ["mirror"])
    host.send({**LIST, "id": "5"})
    assert host.reply()["id"] == 0


def test_a_value_that_spells_a_later_key_hides_it(host):
    host.ask("file.offer", name="path", path="Projects", container="data", bytes=0)
    host.send({"type": "file.end", "id": host.last_id, "ok": True})
    assert host.reply()["ok"]
    assert "path" in [entry["name"] for entry in host.ask("file.list", path="")["entries"]]


def test_a_dropped_reply_is_work_done_once_in_silence(native):
    with native(fault="drop-reply:front") as guest:
        host = guest.connect()
        with pytest.raises(TimeoutError):
            host.command("front", target="Finder")
        assert host.processes()["Finder"]["front"]
        assert host.command("front", target="Finder")["Outcome"] == "fronted"


def test_a_late_reply_is_overtaken_by_others(native):
    with native(fault="late-reply:front:7") as guest:
        host = guest.connect()
        host.tell("command.request", name="front", args={"target": "Finder"})
        assert host.processes()["Finder"]["front"]
        assert (host.reply()["id"], guest.now) == (1, 7000)


def test_a_late_reply_does_not_reach_the_next_connection(native):
    with native(fault="late-reply:mirror:7") as guest:
        host = guest.connect()
        host.tell("command.request", name="mirror")
        host.channel.close()
        with pytest.raises(TimeoutError):
            guest.answer().reply()


def test_help_lists_what_is_served(host):
    assert {"development-build", "script"} & host.command("help").keys() == {"development-build"}
