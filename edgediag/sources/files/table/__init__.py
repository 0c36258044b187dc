"""CSV, TSV and plain text, as instruments, apps and spreadsheets save them."""

from edgediag.sources.files.table.opening import open_table

__all__ = ["open_table"]
