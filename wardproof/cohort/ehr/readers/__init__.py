"""A reader for each format of raw export. Each gives the same two things: stays, and feeds.

A feed is a DuckDB view of events. The readers mostly build SQL, in which `t` is the table being
read, and `n` is a row's number there, from which an error finds its file and line.
"""
