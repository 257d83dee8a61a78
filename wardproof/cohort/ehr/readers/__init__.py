"""A reader for each format of raw export. Each gives the same two things: stays, and feeds."""
