"""Which skips a run expects. Any other skip is a failure.

A test's reason for skipping is checked against the server and the kind of run, so it must have one
of these forms:

    ... up to PostgreSQL 18     expected on a later version
    ... PostgreSQL 16           expected on an earlier version
    NAME is missing             expected if optional() has that name
"""

import re
from collections.abc import Set


def optional(strict: bool, from_conda: bool, shallow: bool) -> set[str]:
    """What a run may lack. A strict one may lack only what .ci/run cannot install."""
    names = {"citus", "TYPEID_SPEC"}
    if from_conda or not strict:
        names |= {"pglogical", "pg_cron"}
    if shallow or not strict:
        names.add("git history")
    if not strict:
        names.add("pgbouncer")
    return names


def is_expected(reason: str, major: int, may_lack: Set[str]) -> bool:
    if found := re.search(r"(up to )?PostgreSQL (\d+)$", reason):
        return major > int(found[2]) if found[1] else major < int(found[2])
    return any(reason == f"{name} is missing" for name in may_lack)
