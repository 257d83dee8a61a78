"""Check the page checksums of a Parquet file, which DuckDB passes over."""

import re
from collections.abc import Collection
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from wardproof.files.duckdb import DAMAGED
from wardproof.files.tables.text_files import TableFile
from wardproof.schemas.errors import InputError

# A page's header starts with three whole numbers, in Thrift's compact form. A fourth is its CRC.
_WITH_CHECKSUM = re.compile(rb"(\x15[\x80-\xff]*[\x00-\x7f]){3}\x15")
_START_BYTES = 32


def check_pages(file: TableFile, columns: Collection[str]) -> None:
    """Verify these columns' page checksums, if the writer gave any. Spark does; pandas does not."""
    try:
        with file.path.open("rb") as data:
            metadata = pq.read_metadata(data)
            if _has_checksums(data, metadata):
                # As dictionaries, so that a long value is not spelt out for each row.
                reader = pq.ParquetFile(
                    data, read_dictionary=list(columns), page_checksum_verification=True
                )
                for group in range(metadata.num_row_groups):
                    for _ in reader.iter_batches(row_groups=[group], columns=list(columns)):
                        pass
    except (pa.ArrowException, OSError):
        raise InputError(f"{file.place}: {DAMAGED}.") from None


def _has_checksums(data: IO[bytes], metadata: Any) -> bool:
    """Return whether a page of the first row group that has rows carries a checksum."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    first_group = next((group for group in groups if group.num_rows), None)
    if not first_group:
        return False
    for chunk in map(first_group.column, range(first_group.num_columns)):
        data.seek(chunk.data_page_offset)
        if _WITH_CHECKSUM.match(data.read(_START_BYTES)):
            return True
    return False
