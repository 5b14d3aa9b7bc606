"""Every tool of the host, over every transport that it has."""

import json

import pytest

from macrig import VM, Now


@pytest.mark.macrig(name="conformance")
def test_conformance(vm: VM, now: Now) -> None:
    from macrig.now.conformance import check_host  # It loads the MCP SDK, which no other rung needs.

    report = check_host(now.host.url, now.host.token, stdio=now.host.kind == "builtin")
    (vm.evidence / "conformance.json").write_text(json.dumps(report.to_json(), indent=2))
    assert report.rows
    assert not report.problems, "\n".join(
        f"{r.tool} over {r.transport}: {r.verdict}. {r.detail}" for r in report.problems
    )
