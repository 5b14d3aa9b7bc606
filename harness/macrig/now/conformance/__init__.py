"""Calls the tools that macrig uses on any NOW host, over MCP only, and says how each answered."""

from macrig.now.conformance.check import check_host
from macrig.now.conformance.report import Report, Row, Verdict

__all__ = ["Report", "Row", "Verdict", "check_host"]
