"""Sepsis agents, which request labs and suggest treatment. It builds on `tasks.risk`."""
