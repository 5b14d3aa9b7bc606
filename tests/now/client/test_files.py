from dataclasses import replace
from types import SimpleNamespace

import macrig
import pytest
from macrig import ClassicFile, InputError, Refused, RigError
from macrig.now.client.files import GuestFiles
from macrig.userfiles.notices import FileNote
from support.forms import APP, FORMS, folder_of, zipped

PLAIN = replace(APP, flags=0)


def test_what_is_put_in_each_form_comes_back(now, tmp_path):
    for number, write in enumerate(FORMS.values()):
        plain = write("Café", PLAIN)
        now.files.put(f"Forms:{number}:", folder_of(tmp_path / str(number), plain) / next(iter(plain)))
        assert now.files.get(f"Forms:{number}:Café") == PLAIN
    now.files.put("Forms:Cafe\u0301", PLAIN)
    assert now.files.get("Forms:Café") == PLAIN
    with pytest.raises(Refused) as refusal:
        now.files.get("Forms:Absent")
    assert refusal.value.code == "now-files-not-found"


def test_a_folder_and_a_container_are_put_whole(now, tmp_path):
    folder_of(
        tmp_path,
        {"Game/Levels/1.txt": b"one", "a.zip": zipped(FORMS["__MACOSX"]("App", APP) | {"Empty/": b""})},
    )
    now.files.put("", tmp_path / "Game")
    with pytest.warns(FileNote, match="drops the bundle bit of Game:App.*install="):
        now.files.put("Game:", tmp_path / "a.zip/*")
    assert now.files.names("Game") == ["App", "Empty", "Levels"]
    assert (now.files.get("Game:App"), now.files.get("Game:Levels:1.txt")) == (PLAIN, ClassicFile(b"one"))

    with pytest.raises(InputError, match="1 to 31"):
        now.files.put("", folder_of(tmp_path / "Bad", {"a": b"", "z" * 32: b""}))
    assert now.files.stat("Bad") is None
    with pytest.raises(InputError, match="as a Path"):
        now.files.put("Game:", "build/App.bin")


def test_a_host_that_fetches_only_the_data_fork_is_not_taken_to_have_fetched_both(tmp_path):
    def get(resource_bytes):
        (tmp_path / "landed").write_bytes(b"hi")
        answers = {
            "now_guest_files_download": {
                "hostPath": str(tmp_path / "landed"),
                "bytes": 2,
                "container": "data",
            },
            "now_guest_files_stat": {"fileType": "TEXT", "creator": "ttxt", "resourceBytes": resource_bytes},
        }
        return GuestFiles(SimpleNamespace(query=lambda tool, _: {"value": answers[tool]})).get("Note")

    assert get(0) == ClassicFile(b"hi", b"", "TEXT", "ttxt")
    with pytest.raises(RigError, match="only the data fork"):
        get(332)


def test_a_call_to_a_dead_host_says_that_it_is_dead(now):
    now.host.kill()
    with pytest.raises((macrig.NeverSent, macrig.OutcomeUnknown), match=r"built-in host .* is dead"):
        now.call("now_list_processes", {})


def test_an_item_is_found_however_far_down_its_folder_it_is(now):
    now.files.make_folder("Many")
    for number in range(130):
        now.files.make_folder(f"Many:{number:03}")
    now.files.put("Many:Résumé", "text")
    now.files.put("Many:Tool", now.files.get("Applications:Notes"))
    with pytest.raises(Refused, match="scan-limit"):  # As with the NOW app.
        now.call("now_guest_files_stat", {"path": "Many:Tool"})

    assert now.files.stat("Many:re\u0301sume\u0301")["dataBytes"] == 4
    assert now.files.stat("Many:Absent") is None
    assert now.files.get("Many:Résumé").data == b"text"
    for path, words in (("Tol", "nearest name is 'Tool'"), ("129", "is a folder"), ("Résumé", "type 'TEXT'")):
        with pytest.raises(macrig.GuestError, match=words):
            now.launch(f"Many:{path}")
    assert now.launch("Many:tool").name == "Tool"
