"""How the tests install idgen: as the extension, or with IDGEN_PORTABLE as plain SQL."""

import os
import re

from harness.process import ROOT, run

PORTABLE = "IDGEN_PORTABLE" in os.environ
FILE = (ROOT / "sql/portable/idgen.sql").read_text()
PLANNERS = run([ROOT / "scripts/portable-planners"])
GUIDE = (ROOT / "docs/portable.md").read_text()
(SET_NODE,) = re.findall(r"CREATE OR REPLACE FUNCTION public.idgen_node_id.*\n.*", GUIDE)
INSTALL = FILE + PLANNERS if PORTABLE else "CREATE EXTENSION idgen;"
# Whom a test connects as, unless it names a role. A managed service has no superuser to offer.
USER = "owner" if PORTABLE else "postgres"
REKEYS = ["uuidv7"] if PORTABLE else ["uuidv7", "ulid"]


def install_in(schema):
    return f"CREATE SCHEMA {schema}; SET search_path = {schema}; {INSTALL} RESET search_path"
