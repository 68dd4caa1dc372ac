"""Makes IDs under pgbench load and random faults, and checks what clients and pollers saw."""
