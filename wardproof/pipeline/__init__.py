"""One module for each use case, such as `validate`. None of them names a task."""
