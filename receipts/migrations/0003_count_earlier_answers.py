import json

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def count_earlier_answers(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """From their receipts, since an audit recounts them for every run."""
    chains = apps.get_model("receipts", "Chain").objects
    for chain in list(chains.filter(length__gt=0).only("pk")):
        payloads = chain.receipts.order_by("seq").values_list("payload", flat=True)
        answers = [facts for facts in map(json.loads, payloads) if facts["task"]["role"] == "answer"]
        reasons = [facts["finish_reason"] for facts in answers]
        served = dict.fromkeys(facts["served_model"] for facts in answers if facts["served_model"])
        chains.filter(pk=chain.pk).update(
            truncated=reasons.count("length"),
            filtered=reasons.count("content_filter"),
            served_models=list(served)[:5],
        )


class Migration(migrations.Migration):
    dependencies = [("receipts", "0002_answer_counts_and_waits")]
    operations = [migrations.RunPython(count_earlier_answers, migrations.RunPython.noop)]
