import ast
import functools
import shutil

import pytest

from scripts.mutants import ROOT, Snapshot, declared_mutants, shown_to_pass


@functools.cache
def names_defined_in(file):
    nodes = list(ast.walk(ast.parse((ROOT / file).read_text()))) if (ROOT / file).is_file() else ()
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return assigned | {
        node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    }


def test_every_mutant_applies():
    assert {mutant.name: misfit for mutant in declared_mutants() if (misfit := mutant.misfit(ROOT))} == {}


def test_every_mutant_names_a_test_that_exists():
    def exists(test):
        file, *names = test.partition("[")[0].split("::")
        return names and set(names) <= names_defined_in(file)

    assert {mutant.name: mutant.test for mutant in declared_mutants() if not exists(mutant.test)} == {}


def test_no_two_mutants_share_a_name_in_the_results():
    names = [(mutant.area, mutant.name) for mutant in declared_mutants()]
    assert len(set(names)) == len(names)


def test_a_snapshot_undoes_whatever_a_mutant_wrote(tmp_path):
    def contents():
        return {path: path.is_file() and path.read_text() for path in work.rglob("*")}

    work = tmp_path / "work"
    for name in ("changed", "cache/state/memory", "becomes a folder"):
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text("before")
    before, snapshot = contents(), Snapshot(work, tmp_path / "backup")
    for _ in range(2):
        (work / "changed").write_text("afterwards")
        shutil.rmtree(work / "cache")
        (work / "becomes a folder").unlink()
        (work / "becomes a folder/new").mkdir(parents=True)
        (work / "added").touch()
        snapshot.restore()
        assert contents() == before


@pytest.mark.parametrize(
    ("test", "commit", "is_shown"),
    [
        ("test_good", "abc", True),
        ("test_good", "another", False),
        ("test_skipped", "abc", False),
        ("test_absent", "abc", False),
        ("test_cases[1]", "abc", True),
        ("test_cases[2]", "abc", False),
        ("test_cases", "abc", False),
    ],
)
def test_only_a_pass_at_the_same_commit_spares_the_run_without_defects(tmp_path, test, commit, is_shown):
    (junit := tmp_path / "tests.xml").write_text("""<testsuites><testsuite name="abc">
        <testcase classname="tests.test_it" name="test_good"/>
        <testcase classname="tests.test_it" name="test_skipped"><skipped/></testcase>
        <testcase classname="tests.test_it" name="test_cases[1]"/>
        <testcase classname="tests.test_it" name="test_cases[2]"><failure/></testcase>
    </testsuite></testsuites>""")
    assert bool(shown_to_pass({f"tests/test_it.py::{test}"}, junit, commit)) == is_shown
