"""The long-running site agent: the owner's policy, durable state and the ledger."""
