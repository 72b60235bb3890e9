"""The product's modules as syntax trees."""

import ast

PACKAGES = ("sable", "catalogue", "receipts", "evals", "arena")


def modules_in(folder):
    for path in sorted(path for package in PACKAGES for path in (folder / package).rglob("*.py")):
        name = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
        if path.stem != "__main__":
            yield name, ast.parse(path.read_text(encoding="utf-8"))
