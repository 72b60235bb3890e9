from base64 import b64encode

from rest_framework.request import Request
from typing_extensions import TypedDict

from receipts.log import store
from receipts.models import LogEntry
from sable.api.answers import Answer, Paged, PlainText
from sable.api.json_types import Count
from sable.api.paging import page, whole_number
from sable.api.views import PublicView
from sable.errors import InvalidInput


class Proof(TypedDict):
    proof: list[str]


class Checkpoint(PublicView):
    def get(self, request: Request) -> PlainText:
        """The log's size and root, as a C2SP signed note."""
        return PlainText(store.checkpoint())


class Entries(PublicView):
    def get(self, request: Request) -> Paged[str]:
        """The log's leaves as their exact texts, oldest first."""
        return page(
            request, LogEntry.objects.defer("hashes"), lambda entry: entry.text, order="index", size=1000
        )


class InclusionProof(PublicView):
    required_query = {"index": Count, "size": Count}

    def get(self, request: Request) -> Answer[Proof]:
        """Proof that entry `index` is in the tree of `size` entries."""
        index, size = whole_number(request, "index"), whole_number(request, "size")
        if not index < size <= store.size():
            raise InvalidInput.at("size", "must be above index, and at most the log's size")
        return _proof(store.inclusion_proof(index, size))


class ConsistencyProof(PublicView):
    required_query = {"old": Count, "new": Count}

    def get(self, request: Request) -> Answer[Proof]:
        """Proof that the tree of `new` entries begins with the tree of `old` entries."""
        old, new = whole_number(request, "old"), whole_number(request, "new")
        if not old <= new <= store.size():
            raise InvalidInput.at("new", "must be at least old, and at most the log's size")
        return _proof(store.consistency_proof(old, new))


def _proof(hashes: list[bytes]) -> Answer[Proof]:
    return Answer({"proof": [b64encode(node).decode() for node in hashes]})
