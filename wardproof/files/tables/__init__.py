"""Read and write tables: CSV, Excel, Parquet and the challenge's .psv files."""
