"""The workspace: immutable records in SQLite, with their tables in Parquet."""
