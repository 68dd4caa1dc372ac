"""Makes IDs under pgbench load and random faults, and checks every ID that a client saw."""
