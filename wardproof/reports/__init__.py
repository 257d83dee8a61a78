"""The parts of a report that every task shares: layout, wording, signing and suppression.

They show the evaluation object, and compute no metric.
"""
