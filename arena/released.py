"""Released names for which Sable itself has no more use. `sable/released/paths.py` leads here."""

from typing import Any

from django.db.models import QuerySet

from arena.models import Run, Suite
from catalogue.api.models import ModelDocument
from catalogue.pricing import PriceDocument
from evals.api.schema import AnyRun, AssertionDocument
from receipts.formats import ReceiptEnvelope
from sable.api.schema import json_schema


def _shape(kind: Any) -> Any:
    """A type's schema in one piece, with no references."""
    schema, named = json_schema(kind)

    def inlined(node: Any) -> Any:
        if isinstance(node, dict) and "$ref" in node:
            return inlined(named[node["$ref"].rpartition("/")[2]])
        if isinstance(node, dict):
            return {key: inlined(value) for key, value in node.items()}
        return list(map(inlined, node)) if isinstance(node, list) else node

    return inlined(schema)


PRICE, MODEL, ENVELOPE = _shape(PriceDocument), _shape(ModelDocument), _shape(ReceiptEnvelope)
ASSERTION, RUN = _shape(AssertionDocument), _shape(AnyRun)


def run_ids(suite: Suite | None, model: str) -> "QuerySet[Run, str]":
    runs = suite.runs.all() if suite else Run.objects.all()
    return (runs.filter(model=model) if model else runs).order_by("-log_index").values_list("pk", flat=True)
