"""Files as people save them: settings, folders and archives, and tables of numbers."""
