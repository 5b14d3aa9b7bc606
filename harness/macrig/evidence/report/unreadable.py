"""What stands in place of an audit or a report that could not be made."""

from xml.etree import ElementTree

from macrig.base.text import printable
from macrig.evidence.report.markup import escaped, fenced, inline
from macrig.evidence.report.page import document


def error_page(heading: str, facts: list[str], error: str) -> bytes:
    listed = "".join(f"<li>{escaped(fact)}</li>" for fact in facts)
    body = f"""<main><header class="verdict bad"><p class="brand">macrig</p><h1>{escaped(heading)}</h1>
<ul class="facts">{listed}</ul><pre>{escaped(error)}</pre></header></main>"""
    return document(f"{heading} · macrig", body)


def error_markdown(heading: str, facts: list[str], error: str) -> bytes:
    listed = "\n".join(f"- {inline(fact)}" for fact in facts)
    return f"## ❌ {inline(heading)}\n\n{listed}\n\n{fenced(error)}\n".encode()


def error_junit(heading: str, facts: list[str], error: str) -> bytes:
    suite = ElementTree.Element("testsuite", name="macrig", tests="1", errors="1")
    case = ElementTree.SubElement(suite, "testcase", classname="macrig", name="the run")
    ElementTree.SubElement(case, "error", message=heading).text = printable("\n".join([*facts, error]))
    xml: bytes = ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True)
    return xml
