"""An Excel workbook, read as the table on its longest sheet."""

import logging
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from edgediag.errors import needs_extra
from edgediag.sources.files.limits import check_size, reading
from edgediag.sources.files.reader import Reader
from edgediag.sources.files.table import table_readers
from edgediag.sources.text.cells import line_of

_KIND = "an Excel workbook"
_BATCH_ROWS = 1 << 12
_log = logging.getLogger(__name__)


@contextmanager
def open_workbook(path: Path, axes: int | None) -> Iterator[list[Reader]]:
    """Formulas give the values that Excel last saved."""
    with needs_extra("analysis"):
        import openpyxl

    with reading(path, _KIND):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(each.file_size for each in archive.infolist()))
        book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        with reading(path, _KIND):
            sheet = max(book.worksheets, key=lambda each: each.max_row or 0)
        if len(book.worksheets) > 1:
            _log.warning(f"Of {path}, only the longest sheet is read: {sheet.title!r}.")
        yield table_readers(lambda: _lines(sheet, path), path, axes)


def _lines(sheet: Any, path: Path) -> Iterator[list[str]]:
    rows = map(line_of, sheet.iter_rows(values_only=True))
    while True:
        with reading(path, _KIND):
            batch = list(islice(rows, _BATCH_ROWS))
        if not batch:
            return
        yield batch
