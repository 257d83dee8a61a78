"""The types of data from health records: stays, events, mappings and their labels."""
