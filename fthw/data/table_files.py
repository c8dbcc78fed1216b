"""The file formats that hold a table. Each is decoded by one library call."""

import csv
import io
import re
from typing import Any

import charset_normalizer
import polars as pl

from ..core.errors import InputError
from ..core.progress import log
from .columns import require_size
from .delimited import parse_table
from .table import Table

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]


def read_table(content: bytes, where: str, **dialect: Any) -> Table:
    if content.startswith(b"PAR1"):
        scan = pl.scan_parquet(content).select(pl.exclude(r"^__index_level_\d+__$"))
        require_size(scan.select(pl.len()).collect().item(), len(scan.collect_schema()), where)
        # As in a CSV file, true and false are labels.
        return Table.of_frame(scan.cast({pl.Boolean: pl.String}).collect(), where)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from python_calamine import CalamineWorkbook

        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if len(book.sheet_names) > 1:
            log.warning("%s: read only the first sheet, %r", where, book.sheet_names[0])
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python(skip_empty_area=False)
        dialect.update(separator=",")
        return parse_table(_as_csv(rows), where, **dialect)
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=0.5).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{where} is not CSV, Excel, Parquet, ARFF, NumPy or IDX; save it as CSV")
    if re.match(r'\s*(\[[{\n]|\{["\n]|<[?!])', text):
        raise InputError(f"{where} is JSON or markup; save it as CSV")
    text = text.rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if re.match(r"(?i)(\s*+%.*+)*+\s*@relation\s", text):
        import arff

        # The library has no type for dates, which are found in text anyway.
        table = arff.loads(
            re.sub(r"""(?im)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""", r"\1string", text)
        )
        text = _as_csv([[name for name, _ in table["attributes"]], *table["data"]])
        dialect |= {"separator": ",", "header": True}
    return parse_table(text, where, **dialect)


def _as_csv(rows: list[list[Any]]) -> str:
    def cell(value: Any) -> Any:
        return repr(value).removesuffix(".0") if isinstance(value, float) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()
