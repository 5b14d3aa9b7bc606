"""An audit as Markdown and as a page."""

import os
import re
import shlex
from pathlib import Path
from urllib.parse import quote

from macrig.evidence.release.audit import Audit, Row, totals
from macrig.evidence.report.markup import escaped, inline, table
from macrig.evidence.report.page import document
from macrig.evidence.run import PAGE, Run

_BUILDS_SHOWN = 12


def headline(audit: Audit) -> str:
    remaining = sum(row.status == "remaining" for row in audit.rows)
    if remaining:
        return f"Not proved: {remaining} of {len(audit.rows)} remaining"
    excused = {each.source for row in audit.rows for each in row.findings if each.state == "excused"}
    but = f", with {len(excused)} {'test' if len(excused) == 1 else 'tests'} excused" if excused else ""
    left_out = {each.source for row in audit.rows for each in row.findings if each.state == "left-out"}
    but += f", with {len(left_out)} of the ladder's rungs left out" if left_out else ""
    return f"Proved: {len(audit.rows)} of {len(audit.rows)}{but}"


def run_summary(run: Run) -> tuple[str, str]:
    """Return a run's verdict, and its totals and commit in words."""
    facts = totals(run)
    parts = [", ".join(f"{count} {outcome}" for outcome, count in facts["tests"].items())]
    parts += [f"narrowed by {run.plan.narrowed_by}"] if run.plan.narrowed_by else []
    parts += [
        f"commit {run.commit[:12]}{' with changes' if run.dirty else ''}" if run.commit else "no commit"
    ]
    return facts["verdict"], "; ".join(parts)


def _link(run: Run, folder: Path) -> str:
    return quote(os.fsencode(os.path.relpath(run.path.resolve() / PAGE, folder.resolve())))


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
    folders = tuple(path for path in subject["builds"] if path.endswith("/"))  # Each stands for its files.
    builds = [
        f"Build: {path} ({short(digest)})"
        for path, digest in subject["builds"].items()
        if path in folders or not path.startswith(folders)
    ]
    lines += builds[:_BUILDS_SHOWN] or ["Build: none installed or given"]
    if len(builds) > _BUILDS_SHOWN:
        lines.append(f"Build: {len(builds) - _BUILDS_SHOWN} more, which --json lists")
    lines += [
        f"Image: {name} ({'unclear' if said is None else said or 'no disk'})" for name, said in images.items()
    ]
    lines += [f"Host: {name} ({short(build)})" for name, build in subject["hosts"].items()]
    lines.append(f"Trusted signers: {', '.join(contract.signers or ()) or 'none required'}")
    if audit.not_asked_for:
        flags = shlex.join(word for name in audit.not_asked_for for word in ("--with", name))
        lines.append(f"Not asked for: {', '.join(audit.not_asked_for)} (add {flags})")
    return lines


def audit_markdown(audit: Audit, folder: Path) -> str:
    """Render the audit as Markdown, with links relative to `folder`."""
    rows = []
    for row in audit.rows:
        for number, finding in enumerate(row.findings):
            name = "" if number else f"{row.kind} {row.requirement.name}"
            status = f"{'✅ proved' if finding.proved else '❌ remaining'} ({finding.state})"
            status = {"excused": "⚠️ excused", "left-out": "⚪ left out"}.get(finding.state, status)
            rows.append([name, finding.source, status, finding.detail, finding.fix or ""])
    parts = [
        f"## {'✅' if audit.verdict == 'proved' else '❌'} Release gate. {headline(audit)}",
        "\n".join(f"- {inline(line)}" for line in conditions(audit)),
        table(["Requirement", "Evidence", "Status", "What it shows", "What would close it"], rows),
        *(f"> {inline(f'Stale excuse for {words}')}" for words in audit.stale_excuses),
        "### Runs",
        "\n".join(
            f"- [{inline(str(run.path))}]({_link(run, folder)}) {inline(': '.join(run_summary(run)))}"
            for run in audit.runs
        ),
    ]
    return "\n\n".join(parts) + "\n"


def audit_page(audit: Audit, folder: Path) -> bytes:
    """Render the audit as a page, with links relative to `folder`."""
    stale = "".join(
        f'<p class="notice">Stale excuse for {escaped(words)}</p>' for words in audit.stale_excuses
    )
    tone = "good" if audit.verdict == "proved" else "bad"
    facts = "".join(f"<li>{escaped(line)}</li>" for line in conditions(audit))
    body = f"""<main>
<header class="verdict {tone}"><p class="brand">macrig release gate</p><h1>{headline(audit)}</h1>
<ul class="facts">{facts}</ul>{stale}</header>
{"".join(map(_section, sorted(audit.rows, key=lambda row: row.status == "proved")))}
<section class="card"><h2>Runs</h2>
<ul class="findings">{"".join(_run_line(run, folder) for run in audit.runs)}</ul></section>
</main>"""
    return document(f"{headline(audit)} · {audit.terms.contract.title}", body)


def _run_line(run: Run, folder: Path) -> str:
    verdict, words = run_summary(run)
    tone = {"passed": "good", "failed": "bad", "unverifiable": "bad"}.get(verdict, "unsure")
    return (
        f'<li><a href="{_link(run, folder)}">{_breakable(str(run.path))}</a>'
        f'<span class="outcome {tone}">{verdict}</span><p>{escaped(words)}</p></li>'
    )


def _breakable(text: str) -> str:
    """Escape text, and mark where a line may break in a test's ID or a path, which have no spaces."""
    return "<wbr>".join(map(escaped, re.split(r"(?<=::)|(?<=[/_])|(?=\[)", text)))


def _section(row: Row) -> str:
    lines = []
    for finding in row.findings:
        tone = "bad" if not finding.proved else "good" if finding.state == "passed" else "unsure"
        fix = f'<p class="quiet">{_breakable(finding.fix)}</p>' if finding.fix else ""
        lines.append(
            f'<li><b>{_breakable(finding.source)}</b><span class="outcome {tone}">{escaped(finding.state)}</span>'
            f"<div><p>{_breakable(finding.detail)}</p>{fix}</div></li>"
        )
    badge = f'<span class="badge {"good" if row.status == "proved" else "bad"}">{row.status}</span>'
    return f"""<section class="card"><h2>{row.kind.capitalize()} {escaped(row.requirement.name)} {badge}</h2>
<p class="quiet">{escaped(row.requirement.says)}</p><ul class="findings">{"".join(lines)}</ul></section>
"""
