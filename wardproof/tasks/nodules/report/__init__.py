"""The words, tables and charts of a lung-nodule report."""
