"""A module for each page, and a folder for each task's part of them. base.py says what that is."""
