"""The files at the top of a stand-alone bundle."""
