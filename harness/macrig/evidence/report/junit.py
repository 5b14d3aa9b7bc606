"""A night as JUnit XML."""

from xml.etree import ElementTree

from macrig.base.text import printable
from macrig.evidence.nights import Night, reproduce_command, where_to_run
from macrig.evidence.run import Run
from macrig.evidence.rung import Failure, Rung

_SKIPPED = ("skipped", "unsupported", "xfailed")


def junit_xml(night: Night) -> bytes:
    first = night.runs[0]
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", name="macrig", timestamp=first.started.removesuffix("Z")
    )
    properties = ElementTree.SubElement(suite, "properties")
    commit = first.commit and first.commit + ("-dirty" if any(run.dirty for run in night.runs) else "")
    for name, value in (("level", night.level or "none"), ("commit", commit)):
        if value:
            ElementTree.SubElement(properties, "property", name=name, value=printable(value))
    entries = night.entries
    # A CI server sees only cases, so a run that is bad as a whole needs a bad case.
    is_bad = night.verdict in ("failed", "incomplete")
    if night.verdict == "unverifiable" or (is_bad and all(map(_is_fine, night.rungs))):
        failure = Failure("evidence", night.verdict, " ".join(night.notices))
        entries.append((first, Rung("the run", night.verdict, "unknown", failure=failure)))
    for run, rung in entries:
        _add_case(suite, run, rung)
    suite.set("tests", str(len(entries)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{sum(rung.seconds for _, rung in entries):.3f}")
    ElementTree.indent(suites)
    xml: bytes = ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)
    return xml


def _is_fine(rung: Rung) -> bool:
    return rung.outcome in ("passed", "xpassed", *_SKIPPED)


def _add_case(suite: ElementTree.Element, run: Run, rung: Rung) -> None:
    module = rung.nodeid.split("::")[0].removesuffix(".py").replace("/", ".") or "macrig"
    names = {"classname": printable(module), "name": printable(rung.name)}
    case = ElementTree.SubElement(suite, "testcase", names, time=f"{rung.seconds:.3f}")
    if rung.outcome in _SKIPPED:
        ElementTree.SubElement(case, "skipped", message=printable(f"{rung.outcome}: {rung.reason}"))
    elif not _is_fine(rung):
        failure = rung.failure
        message = printable(f"{failure.stage}: {failure.message}" if failure else rung.outcome)
        problem = ElementTree.SubElement(case, "failure" if rung.outcome == "failed" else "error")
        kind = printable(failure.category) if failure else rung.outcome
        problem.attrib = {"message": message.split("\n")[0], "type": kind}
        again = printable(f"{where_to_run(run)}\n{reproduce_command(run, rung)}")
        problem.text = f"{message}\n\n{again}" if rung.failed else message
    said = f"cleanup: {rung.cleanup}\nevidence: {rung.folder or 'none'}"
    ElementTree.SubElement(case, "system-out").text = printable(said)
