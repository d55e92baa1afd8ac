"""The HTML report of ``fit`` and ``evaluate``."""

from texcore.reports.findings import Answers
from texcore.reports.page import Report, check_report, write_report

__all__ = ["Answers", "Report", "check_report", "write_report"]
