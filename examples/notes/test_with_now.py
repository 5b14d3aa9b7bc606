"""What NOW adds: it copies files and programs to a Mac that is running."""

from pathlib import Path

from macrig import ClassicFile, expect

HERE = Path(__file__).parent


def test_it_opens_a_document(now):
    now.files.put("Shopping", "Eggs\nCrème fraîche")
    app = now.launch("Applications:Notes")
    app.open("Shopping")
    expect(app.window("Shopping").field()).to_have_text("Eggs\nCrème fraîche")


def test_a_damaged_document_gives_an_alert(now):
    now.files.put("Damaged", b"\0\1\2")
    app = now.launch("Applications:Notes")
    app.open("Damaged")
    expect(app.window("")).to_contain_text("is damaged")
    app.window("").button("OK").press()
    assert app.quit()


def test_a_console_program(now):
    program = ClassicFile((HERE / "Sums.fth").read_bytes(), type="APPL", creator="SUMS")
    assert now.run(program) == "2 + 2 = 4 \nOK\n"
