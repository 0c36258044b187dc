"""The status page. docs/status-page.md describes it."""

from edgediag.service.web.server import WebOutput

__all__ = ["WebOutput"]
