"""Hooks that show a run's random draws to its tape. Each file knows the samplers of some libraries."""
