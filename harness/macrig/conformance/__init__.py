"""Calls the tools that macrig uses on any NOW host, over MCP only, and says how each answered."""

from macrig.conformance.check import check_host
from macrig.conformance.report import Report, Row, Verdict

__all__ = ["Report", "Row", "Verdict", "check_host"]
