"""A copy of the wanted columns, for files that DuckDB cannot be given as they are."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wardproof.files.duckdb import Database


class Copy:
    """It holds the rows of several files of one table, as Parquet in an encrypted file."""

    def __init__(self, db: Database, names: Sequence[str]) -> None:
        self.path = db.fresh_file()
        columns = [("n", pa.int64()), *((name, pa.string()) for name in names)]
        self._writer = pq.ParquetWriter(
            db.spills.open(self.path, "wb"),
            pa.schema(columns),
            compression="zstd",
            use_dictionary=list(names),
            write_statistics=False,
        )

    def add(
        self, first: int, batches: Iterable[Sequence[pa.Array]], places: Sequence[int | None]
    ) -> None:
        """Number the rows from `first`. `places` says which array, if any, each column is."""
        for arrays in batches:
            rows = len(arrays[0])
            columns = (pa.nulls(rows, pa.string()) if n is None else arrays[n] for n in places)
            batch = [pa.array(np.arange(first, first + rows)), *columns]
            self._writer.write_batch(pa.record_batch(batch, schema=self._writer.schema))
            first += rows

    def close(self) -> None:
        self._writer.close()
