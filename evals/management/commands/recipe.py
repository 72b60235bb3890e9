from typing import Any

from django.core.management.base import CommandParser

from evals.suitefiles import builtin_recipe, recipe_names
from sable.management.base import SableCommand


class Command(SableCommand):
    help = "List the built-in recipes, or print one to read or copy. Each says where to get its data."
    needs_database = False
    offers_json = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", nargs="?", metavar="NAME")

    def run(self, **options: Any) -> None:
        if options["name"] is not None:
            self.stdout.write(builtin_recipe(options["name"])[1].decode())
            return
        for name, title in recipe_names().items():
            self.say(f"{name:<14}{title}")
