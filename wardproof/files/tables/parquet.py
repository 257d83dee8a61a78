"""Check the page checksums of a Parquet file, which DuckDB passes over."""

import re
from collections.abc import Collection
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from wardproof.files.duckdb import DAMAGED
from wardproof.files.tables.text_files import File
from wardproof.schemas.errors import InputError

# A page's header starts with three whole numbers, in Thrift's compact form. A fourth is its CRC.
_WITH_CHECKSUM = re.compile(rb"(\x15[\x80-\xff]*[\x00-\x7f]){3}\x15")
_START_BYTES = 32


def check_pages(file: File, columns: Collection[str]) -> None:
    """Read these columns through, if their writer gave checksums. Spark does; pandas does not."""
    try:
        with file.path.open("rb") as data:
            layout = pq.read_metadata(data)
            if _has_checksums(data, layout):
                # As dictionaries, so that a long value is not spelt out for each row.
                reader = pq.ParquetFile(
                    data, read_dictionary=list(columns), page_checksum_verification=True
                )
                for group in range(layout.num_row_groups):
                    for _ in reader.iter_batches(row_groups=[group], columns=list(columns)):
                        pass
    except (pa.ArrowException, OSError):
        raise InputError(f"{file.place}: {DAMAGED}.") from None


def _has_checksums(data: IO[bytes], layout: Any) -> bool:
    group = next(
        (x for x in map(layout.row_group, range(layout.num_row_groups)) if x.num_rows), None
    )
    for chunk in map(group.column, range(group.num_columns)) if group else ():
        data.seek(chunk.data_page_offset)
        if _WITH_CHECKSUM.match(data.read(_START_BYTES)):
            return True
    return False
