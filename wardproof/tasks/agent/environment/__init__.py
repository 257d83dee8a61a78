"""The sequential sepsis environment, and its graders."""
