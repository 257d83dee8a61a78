"""The contracts: each feeds one shard to a vendor, and enters its answers in a ledger."""
