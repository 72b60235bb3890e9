import json

from django.contrib import admin

from receipts.models import LedgerEntry, LogEntry, Receipt
from sable.admin.pages import RecordAdmin, preformatted
from sable.money import column_usd
from sable.wording import in_words


@admin.register(LedgerEntry)
class LedgerAdmin(RecordAdmin):
    list_display = fields = ("created_at", "account", "amount", "note", "request_id")
    list_select_related = ("account",)
    search_fields = ("request_id", "account__username")
    search_help_text = "A whole request id or account name."

    def amount(self, entry: LedgerEntry) -> str:
        return column_usd(entry.amount_micro_usd)


@admin.register(Receipt)
class ReceiptAdmin(RecordAdmin):
    list_display = ("request_id", "issued_at", "account", "served", "payer", "cost")
    fields = (*list_display, "signed_text", "signature")
    list_select_related = ("account",)
    search_fields = ("request_id", "chain_id", "account__username")
    search_help_text = "A whole request id, chain id or account name."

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
class LogAdmin(RecordAdmin):
    list_display = ("index", "type", "at", "run")
    fields = ("index", "leaf")

    def type(self, entry: LogEntry) -> str:
        return in_words(json.loads(entry.text)["type"], "log entry")

    def at(self, entry: LogEntry) -> str:
        return str(json.loads(entry.text)["at"])

    def run(self, entry: LogEntry) -> str:
        return str(json.loads(entry.text).get("run_id", ""))

    def leaf(self, entry: LogEntry) -> str:
        return preformatted(entry.text)
