import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest
from django.utils.html import format_html

from receipts.models import LedgerEntry, LogEntry, Receipt
from receipts.run_names import PRIVATE, RunName, names_of, purposes_of, receipts_of
from sable.admin.pages import RecordAdmin, admin_url, preformatted
from sable.money import column_usd
from sable.pages.wording import in_words


class NamesRuns(RecordAdmin):
    """Has a column for each row's run, which is looked up for a whole page at once."""

    def names_for(self, rows: Sequence[Any]) -> list[str]:
        raise NotImplementedError

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        listed: ChangeList = super().get_changelist_instance(request)
        rows = list(listed.result_list)
        for row, name in zip(rows, self.names_for(rows), strict=True):
            row.run_name = name
        return listed

    def run(self, entry: Any) -> str:
        return entry.run_name if hasattr(entry, "run_name") else self.names_for([entry])[0]


def _link(name: RunName) -> str:
    return format_html('<a href="{}">{}</a>', name.url, name.words) if name.url else name.words


def _runs_of(receipts: Sequence[Receipt]) -> dict[str, str]:
    """By request id. A private suite's name is its owner's alone, so such a run leads to its receipts."""
    purposes, links = purposes_of(receipts, reader=None), {}
    for receipt in receipts:
        if (name := purposes[receipt.request_id]) is PRIVATE:
            name = replace(name, url=admin_url("receipts_receipt_changelist", chain=receipt.chain_id))
        links[receipt.request_id] = _link(name)
    return links


@admin.register(LedgerEntry)
class LedgerAdmin(NamesRuns):
    list_display = fields = ("created_at", "account", "amount", "run", "note", "request_id")
    list_select_related = ("account",)
    search_fields = ("request_id", "account__username")
    search_help_text = "A whole request id or account name."

    def names_for(self, rows: Sequence[LedgerEntry]) -> list[str]:
        runs = _runs_of(receipts_of(rows))
        return [runs.get(entry.request_id or "", "") for entry in rows]

    def amount(self, entry: LedgerEntry) -> str:
        return column_usd(entry.amount_micro_usd)


@admin.register(Receipt)
class ReceiptAdmin(NamesRuns):
    list_display = ("issued_at", "account", "run", "served", "payer", "cost", "request_id")
    fields = (*list_display, "signed_text", "signature")
    list_select_related = ("account",)
    search_fields = ("request_id", "chain_id", "account__username")
    search_help_text = "A whole request id, chain id or account name."

    def names_for(self, rows: Sequence[Receipt]) -> list[str]:
        return list(_runs_of(rows).values())

    def issued_at(self, receipt: Receipt) -> str:
        return str(receipt.facts["issued_at"])

    @admin.display(description="Model")
    def served(self, receipt: Receipt) -> str:
        return "{model} on {engine}".format_map(receipt.facts)

    def payer(self, receipt: Receipt) -> str:
        return in_words(receipt.facts["payer"], "payer")

    def cost(self, receipt: Receipt) -> str:
        return column_usd(receipt.facts["cost_micro_usd"])

    def signed_text(self, receipt: Receipt) -> str:
        return preformatted(receipt.payload)


@admin.register(LogEntry)
class LogAdmin(NamesRuns):
    list_display = ("index", "type", "at", "run")
    fields = ("index", "leaf")

    def names_for(self, rows: Sequence[LogEntry]) -> list[str]:
        run_ids = [json.loads(entry.text).get("run_id") for entry in rows]
        names = names_of(filter(None, run_ids), reader=None)
        return [_link(names[run_id]) if run_id else "" for run_id in run_ids]

    def type(self, entry: LogEntry) -> str:
        return in_words(json.loads(entry.text)["type"], "log entry")

    def at(self, entry: LogEntry) -> str:
        return str(json.loads(entry.text)["at"])

    def leaf(self, entry: LogEntry) -> str:
        return preformatted(entry.text)
