"""Testing what was declared about a target: its law, or all its inputs and outputs."""
