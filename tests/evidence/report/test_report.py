"""`macrig report`, and the Markdown and JUnit that CI servers read."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.evidence.report.markup import fenced, inline, table
from markdown_it import MarkdownIt
from support.runs import OTHER_COMMIT, Staged, make_run, shard

NASTY = "<b>x</b> ]]> \x1b[2J\x00\u202e ``` | [a](b) *c*"
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def counts(path):
    suite = ElementTree.parse(path).find("testsuite")
    return tuple(int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped"))


def test_a_sealed_run_is_left_as_it_is(macrig, tmp_path):
    run = make_run(tmp_path / "run")
    assert f"Report: {run}/index.html" in macrig("report", run).out
    for flag in ("--out", "--markdown", "--junit"):
        said = macrig("report", run, flag, run / "simple/new")
        assert said.status == 2 and "would not verify" in said.err
    assert macrig("verify", run).status == 0


def test_shards_are_merged_and_a_missing_one_is_noticed(macrig, tmp_path):
    make_run(tmp_path / "runs/2", Staged("b"), shard=shard(2, "a", "b"))
    alone = macrig("report", "runs", "--json", "--junit", "j.xml").json
    assert (alone["verdict"], alone["nights"][0]["notices"]) == ("incomplete", ["Shard 1/2 is missing."])
    assert counts(tmp_path / "j.xml") == (2, 0, 1, 0)

    make_run(tmp_path / "runs/1", Staged("a"), shard=shard(1, "a", "b"))
    (night,) = macrig("report", "runs", "runs/1", "--json", "--junit", "j.xml").json["nights"]
    assert (night["verdict"], [rung["name"] for rung in night["rungs"]]) == ("passed", ["a", "b"])
    assert counts(tmp_path / "j.xml") == (2, 0, 0, 0)


@pytest.mark.parametrize(
    ("rung", "how", "verdict", "expected"),
    [
        (Staged(), {}, "passed", (1, 0, 0, 0)),
        (Staged(ending="dirty"), {}, "failed", (1, 1, 0, 0)),
        (Staged(ending="no-boot"), {}, "failed", (1, 0, 1, 0)),
        (Staged(ending="unsupported"), {}, "unproved", (1, 0, 0, 1)),
        (Staged(ending="killed"), {"finish": False}, "incomplete", (1, 0, 1, 0)),
        (Staged(), {"interrupted": True}, "incomplete", (2, 0, 1, 0)),
    ],
)
def test_verdicts(macrig, tmp_path, rung, how, verdict, expected):
    run = make_run(tmp_path / "run", rung, **how)
    assert macrig("report", run, "--json").json["verdict"] == verdict
    assert counts(run / "junit.xml") == expected
    assert f"macrig: {verdict}" in (run / "summary.md").read_text()


def test_a_changed_run_is_never_shown_as_passed(macrig, tmp_path):
    run = make_run(tmp_path / "run")
    (run / "simple/extra").touch()
    said = macrig("report", run, "--junit", "j.xml")
    assert said.out.startswith("Unverifiable") and "simple/extra was added" in said.out
    assert "<title>Unverifiable" in (tmp_path / "macrig-report.html").read_text()
    assert counts(tmp_path / "j.xml") == (2, 0, 1, 0)


def test_history(macrig, tmp_path):
    make_run(tmp_path / "runs/c", Staged("a"), Staged("b", "failed"), days_ago=3)
    make_run(tmp_path / "runs/b", Staged("a"), Staged("b"), days_ago=2)
    make_run(
        tmp_path / "runs/a", Staged("a", "no-boot"), Staged("b"), days_ago=1, commit=OTHER_COMMIT, seed=9
    )
    make_run(tmp_path / "runs/d", Staged("a", "failed"), Staged("b"), commit="3" * 40)
    said = macrig("report", "runs", "--json", "--markdown", "s.md")
    a, b = said.json["history"]
    assert (a["flaky"], b["flaky"], b["turn"]) == (False, True, None)
    assert (a["turn"]["green"], a["turn"]["red"], a["turn"]["not_reached"]) == (1, 2, ["host", "host_build"])
    assert [(name, new) for name, _, new in a["turn"]["changes"]] == [("commit", OTHER_COMMIT)]
    for text in (said.err, (tmp_path / "s.md").read_text()):
        assert "b is flaky" in text and "What changed: commit." in text


def test_the_history_tells_namesakes_apart(macrig, tmp_path):
    make_run(tmp_path / "runs/1", Staged("a", "failed", file="test_x.py"), days_ago=1, ladder=False)
    make_run(tmp_path / "runs/2", Staged("a", file="test_y.py"), ladder=False)
    stories = macrig("report", "runs", "--json").json["history"]
    assert [(story["name"], story["flaky"]) for story in stories] == [
        ("test_y.py::a", False),
        ("test_x.py::a", False),
    ]


def test_guest_text_stays_text(macrig, tmp_path):
    rungs = Staged(NASTY, "failed", message=NASTY), Staged("simple", "skipped", message=NASTY)
    run = make_run(tmp_path / "run", *rungs)
    problem = ElementTree.parse(run / "junit.xml").find(".//failure")
    assert "<b>x</b> ]]> \\x1b[2J\\x00\\u202e" in problem.get("message")

    gate = macrig("gate", run, "--markdown", "audit.md", "--html", "audit.html")
    rendered = [GITHUB.render(path.read_text()) for path in (run / "summary.md", tmp_path / "audit.md")]
    for html in (*rendered, (tmp_path / "audit.html").read_text()):
        html = html.replace('<a href="run/index.html">', "")  # The audit's own link to the run.
        assert "&lt;b&gt;x" in html and "<b>x" not in html and "<a " not in html and "<em>" not in html
    for text in (gate.out, macrig("report", run).out):
        assert "\\x1b[2J" in text and "\x1b[2J" not in text


@given(st.text(st.sampled_from("`*_[]()<>|~&#!\\:/.- \n\rab"), max_size=30))
def test_no_text_becomes_markdown(text):
    words = " ".join(text.split())
    (cell,) = [t for t in GITHUB.parse(table(["h"], [[f"x{text}x"]])) if t.type == "inline"][1:]
    assert [(t.type, t.content) for t in cell.children] == [("text", " ".join(f"x{text}x".split()))]
    assert [t.type for t in GITHUB.parse(fenced(text))] == ["fence"]
    assert GITHUB.parseInline(f"x {inline(text)} x")[0].children[0].content == f"x {words} x"


def test_a_summary_stays_within_what_github_accepts(tmp_path):
    run = make_run(tmp_path / "run", *(Staged(f"r{n}", "failed", message="*" * 100_000) for n in range(12)))
    summary = (run / "summary.md").read_text()
    assert len(summary) < 100_000 and "2 more failures" in summary
