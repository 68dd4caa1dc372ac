"""A project for each framework: a skeleton, filled with the code blocks of docs/frameworks.md."""

import difflib
import json
import os
import re
import shutil
from pathlib import Path

from harness.process import ROOT, locked, run

PAGE = (ROOT / "docs/frameworks.md").read_text()
SKELETONS = Path(__file__).with_name("skeletons")
# Out of alphabetical order, so that no sort by name can pass for the order of insertion.
NAMES = [f"name {n * 389 % 1000}" for n in range(1000)]


class Project:
    """A subclass sets `models`, the file that declares the keys, and `bulk_insert`, the page's
    lines for users. Its `report` prints the rows that those return, and then the table's."""

    def __init__(self, folder, db):
        name = type(self).__name__
        self.skeleton = SKELETONS / name.lower()
        self.folder = shutil.copytree(self.skeleton, folder, dirs_exist_ok=True)
        self.db = db
        self.env = {**db.server.client_env, "PGUSER": "owner", "PGDATABASE": db.database}
        db.server.psql(f"ALTER DATABASE {db.database} SET log_statement = 'mod'")
        self.write("names.json", json.dumps(NAMES))
        section = PAGE.split(f"\n## {name}\n")[1].split("\n## ")[0]
        self.fill_in(*re.findall(r"^```\w+\n(.*?)^```", section, re.M | re.S))

    def write(self, file, text):
        (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / file).write_text(text)

    def read(self, file):
        return (self.folder / file).read_text()

    def edit(self, old, new):
        text = self.read(self.models)
        assert old in text
        self.write(self.models, text.replace(old, new))

    def command(self, *words):
        return run(words, self.env, cwd=self.folder, input="")

    def table(self, model):
        return f"{model}s"

    def insert(self, model):
        """Returns the number of INSERTs that the server saw, and two lists of (key, name): what
        the bulk insert gave the program, and what the program then read."""
        code = self.bulk_insert + self.report
        code = code.replace("User", model.title()).replace("users", self.table(model))
        before = len(self.db.server.log())
        lists = [[*map(tuple, json.loads(line))] for line in self.run(code).splitlines()]
        return self.db.server.log()[before:].lower().count("insert into"), *lists

    def stored(self, model):
        return self.db.rows(f"SELECT id::text, name FROM {self.table(model)} AS t ORDER BY t.id")

    def change_default(self, model, old, new):
        """Makes a difference that changes() should find."""
        self.edit(old, new)


class PythonProject(Project):
    # With this, it runs on SQLAlchemy 2.0 or Django 5.2.
    older = False

    def run(self, code):
        python = os.environ["IDGEN_OLDER_PYTHON" if self.older else "IDGEN_PYTHON"]
        return self.command(python, "-E", "-c", f"from app import *\n{code}")


class SQLAlchemy(PythonProject):
    models = "models.py"
    report = "show(rows); session.commit(); show(session.query(User).order_by(User.id))"

    def fill_in(self, extension, models, bulk_insert, unflagged_insert, ulids, js53, new_default):
        self.write(self.models, models)
        self.ulids = ulids
        self.extension, self.js53, self.new_default = map(str.strip, (extension, js53, new_default))
        self.bulk_insert, self.unflagged_insert = bulk_insert, unflagged_insert

    def migrate(self):
        self.run(f"migrate({self.extension!r})")

    def changes(self):
        return self.run("print_changes()")


class Django(PythonProject):
    models = "shop/models.py"
    report = "show(rows); show(User.objects.order_by('id'))"

    def fill_in(self, extension, models, bulk_insert):
        self.write("shop/migrations/__init__.py", "")
        self.write("shop/migrations/0001_idgen.py", extension)
        self.write(self.models, models)
        self.bulk_insert = bulk_insert

    def run(self, code):
        return super().run(f"from shop.models import *\n{code}")

    def table(self, model):
        return f"shop_{model}"

    def migrate(self):
        self.run("call_command('makemigrations'); call_command('migrate')")

    def changes(self):
        found = self.run("call_command('makemigrations', dry_run=True, verbosity=3)")
        return found.removeprefix("No changes detected\n")


class Rails(Project):
    models = "migration.rb"
    report = "show(rows); show(User.order(:id))"

    def fill_in(self, migration, bulk_insert):
        head = "class CreateTables < ActiveRecord::Migration[6.1]\ndef change\n"
        self.write(self.models, f"{head}{migration}end\nend\n")
        self.bulk_insert = bulk_insert

    def run(self, code):
        return self.command("ruby", "-r", "./app", "-e", code)

    def dump(self):
        return self.run("ActiveRecord::SchemaDumper.dump")

    def migrate(self):
        """As db:migrate does, this writes schema.rb too."""
        self.run("require './migration'; CreateTables.migrate(:up)")
        self.write("schema.rb", self.dump())

    def changes(self):
        old, new = self.read("schema.rb").splitlines(), self.dump().splitlines()
        return "\n".join(difflib.unified_diff(old, new, n=0))

    def change_default(self, model, old, new):
        self.db.run(f"ALTER TABLE {self.table(model)} ALTER id SET DEFAULT {new}()")


class Drizzle(Project):
    models = "schema.js"
    report = "show(rows); show(await db.select().from(users).orderBy(users.id));"

    def fill_in(self, extension, models, bulk_insert, js53):
        self.write(self.models, models)
        self.extension, self.bulk_insert, self.js53 = extension, bulk_insert, js53.strip()
        packages = self.db.server.installation.build_folder(self.skeleton)
        with locked(packages):
            if not (packages / "node_modules/.package-lock.json").exists():
                shutil.copytree(self.skeleton, packages, dirs_exist_ok=True)
                run(["npm", "ci", "--prefer-offline", "--ignore-scripts"], cwd=packages)
        (self.folder / "node_modules").symlink_to(packages / "node_modules")

    def run(self, code):
        self.write("main.js", self.read("prelude.js") + code)
        return self.command("node", "main.js")

    def kit(self, arguments):
        """drizzle-kit can fail with the status 0, so this returns its errors too."""
        return self.command("sh", "-c", f"node_modules/.bin/drizzle-kit {arguments} 2>&1")

    def migrate(self):
        self.kit("generate --custom --name idgen")
        self.write("drizzle/0000_idgen.sql", self.extension)
        self.kit("generate")
        assert "migrations applied successfully" in self.kit("migrate")

    def changes(self):
        found = self.kit("push --verbose")
        return "" if "No changes detected" in found else found
