"""What the code that a test runs can use."""

import json
import os
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command  # noqa: F401

database = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
settings.configure(INSTALLED_APPS=["shop"], DATABASES={"default": database})
django.setup()
names = json.loads(Path("names.json").read_text())


def show(rows):
    print(json.dumps([(str(row.id), row.name) for row in rows]))
