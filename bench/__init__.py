"""idgen beside PostgreSQL's own keys. Run it with `make bench`."""
