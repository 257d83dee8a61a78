"""Read and write files as people save them: settings, folders, archives and tables."""
