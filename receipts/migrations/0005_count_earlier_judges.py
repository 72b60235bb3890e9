import json
from contextlib import suppress

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def count_earlier_judges(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """From their receipts, since an audit recounts the answers' share of every public run's cost."""
    chains = apps.get_model("receipts", "Chain").objects
    for chain in list(chains.filter(length__gt=0).only("pk")):
        # The search only narrows what is parsed.
        payloads = chain.receipts.filter(payload__contains='"judge"').values_list("payload", flat=True)
        with suppress(ValueError, TypeError, KeyError):  # a damaged receipt is the audit's to report
            calls = [facts for facts in map(json.loads, payloads) if facts["task"]["role"] == "judge"]
            if cost := sum(facts["cost_micro_usd"] for facts in calls):
                chains.filter(pk=chain.pk).update(judge_cost_micro_usd=cost)


class Migration(migrations.Migration):
    dependencies = [("receipts", "0004_seals_and_costs")]
    operations = [migrations.RunPython(count_earlier_judges, migrations.RunPython.noop)]
