"""An audit as Markdown and as a page."""

import re

from macrig.evidence.release.audit import Audit, Row
from macrig.evidence.report.markup import escaped, inline, table
from macrig.evidence.report.page import document


def headline(audit: Audit) -> str:
    remaining = sum(row.status == "remaining" for row in audit.rows)
    if remaining:
        return f"Not proved: {remaining} of {len(audit.rows)} remaining"
    return f"Proved: {len(audit.rows)} of {len(audit.rows)}"


def conditions(audit: Audit) -> list[str]:
    """What was audited, and against what."""
    contract, subject = audit.terms.contract, audit.subject

    def short(digest: str | None) -> str:
        return "unclear" if digest is None else re.sub("([0-9a-f]{12})[0-9a-f]{20,}", r"\1", digest)

    images = {name: digests and short(", ".join(digests)) for name, digests in subject["images"].items()}
    lines = [f"Contract: {contract.title}", f"Audited: {audit.terms.now:%Y-%m-%d %H:%M} UTC"]
    if contract.level == "reference":
        lines.append(
            "Level: reference, which accepts macrig's reference guest. That proves nothing on Mac OS."
        )
    lines.append(f"Commit: {subject['commit'] or 'not checked'}")
    if contract.separate_repositories:
        lines.append(f"Commit of the tests: {subject['tests_commit'] or 'not checked'}")
    lines += [f"Build: {path} ({short(digest)})" for path, digest in subject["builds"].items()] or [
        "Build: none installed"
    ]
    lines += [
        f"Image: {name} ({'unclear' if said is None else said or 'no disk'})" for name, said in images.items()
    ]
    lines += [f"Host: {name} ({short(build)})" for name, build in subject["hosts"].items()]
    lines.append(f"Trusted signers: {', '.join(contract.signers or ()) or 'none required'}")
    if audit.not_asked_for:
        lines.append(f"Not asked for: {', '.join(audit.not_asked_for)} (add with --with NAME)")
    return lines


def audit_markdown(audit: Audit) -> str:
    rows = []
    for row in audit.rows:
        for number, finding in enumerate(row.findings):
            name = "" if number else f"{row.kind} {row.requirement.name}"
            status = "✅ proved" if finding.proved else "❌ remaining"
            rows.append(
                [name, finding.source, f"{status} ({finding.state})", finding.detail, finding.fix or ""]
            )
    parts = [
        f"## {'✅' if audit.verdict == 'proved' else '❌'} Release gate. {headline(audit)}",
        "\n".join(f"- {inline(line)}" for line in conditions(audit)),
        table(["Requirement", "Evidence", "Status", "What it shows", "What would close it"], rows),
    ]
    return "\n\n".join(parts) + "\n"


def audit_page(audit: Audit) -> bytes:
    tone = "good" if audit.verdict == "proved" else "bad"
    facts = "".join(f"<li>{escaped(line)}</li>" for line in conditions(audit))
    body = f"""<main>
<header class="verdict {tone}"><p class="brand">macrig release gate</p><h1>{headline(audit)}</h1>
<ul class="facts">{facts}</ul></header>
{"".join(map(_section, sorted(audit.rows, key=lambda row: row.status == "proved")))}
</main>"""
    return document(f"{headline(audit)} · {audit.terms.contract.title}", body)


def _section(row: Row) -> str:
    lines = []
    for finding in row.findings:
        tone = "bad" if not finding.proved else "good" if finding.state == "passed" else "unsure"
        fix = f'<p class="quiet">{escaped(finding.fix)}</p>' if finding.fix else ""
        lines.append(
            f'<li><b>{escaped(finding.source)}</b><span class="outcome {tone}">{escaped(finding.state)}</span>'
            f"<div><p>{escaped(finding.detail)}</p>{fix}</div></li>"
        )
    badge = f'<span class="badge {"good" if row.status == "proved" else "bad"}">{row.status}</span>'
    return f"""<section class="card"><h2>{row.kind.capitalize()} {escaped(row.requirement.name)} {badge}</h2>
<p class="quiet">{escaped(row.requirement.says)}</p><ul class="findings">{"".join(lines)}</ul></section>
"""
