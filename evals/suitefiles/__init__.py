"""The one reader of suite files. Each format becomes a plain document, and one validator checks that."""

from evals.suitefiles.compiling import replacing
from evals.suitefiles.data.recipes import builtin_recipe, read_with_recipe, recipe_names
from evals.suitefiles.formats import EXTENSIONS, read_suite, read_suite_file
from evals.suitefiles.suite import Kind, suite_document, suite_from_document

__all__ = [
    "EXTENSIONS",
    "Kind",
    "builtin_recipe",
    "read_suite",
    "read_suite_file",
    "read_with_recipe",
    "recipe_names",
    "replacing",
    "suite_document",
    "suite_from_document",
]
