"""Reviewers' tags on a run's answers. Each is kept, and a case's last one stands."""

import sqlalchemy as sa

from wardproof.store.audit import AuditLog
from wardproof.store.database import fetch, tags


class Tags:
    """The tags that hold for one run on one `basis`: its cases, or a label set.

    The audit log says which basis it is.
    """

    def __init__(
        self,
        audit: AuditLog,
        basis_hash: str,
        run_hash: str,
        action: str = "alert.tag",
        basis: str = "stays",
    ) -> None:
        self._audit = audit
        self._scope = {"stays": basis_hash, "run": run_hash}
        self._action = action
        self._audit_details = {basis: basis_hash, "run": run_hash}

    def add(self, case_id: str, tag: str) -> None:
        """Tag a case, and log that. An empty tag takes back the one before."""
        with self._audit.engine.begin() as connection:
            connection.execute(tags.insert().values(**self._scope, case_id=case_id, tag=tag))
            self._audit.append_in(
                connection, self._action, **self._audit_details, case=case_id, tag=tag
            )

    def by_case(self) -> dict[str, str]:
        """Return the tag that stands for each case that has one."""
        query = sa.select(tags).filter_by(**self._scope).order_by(tags.c.number)
        last = {row["case_id"]: row["tag"] for row in fetch(self._audit.engine, query)}
        return {case: tag for case, tag in last.items() if tag}
