"""Exact bounds and tests, and the ledger from which each draws its share of alpha."""
