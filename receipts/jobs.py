from django.utils import timezone

from receipts import chains
from sable.accounts.models import KeptForm, SentForm
from sable.background.queue import job
from sable.monitoring.metrics import meters


@job
def expire_holds() -> None:
    """The sweep, which also deletes old forms. Its name stays, since jobs may be queued under it."""
    chains.expire_holds(timezone.now())
    SentForm.objects.forget_old()
    KeptForm.objects.forget_old()
    if counted := meters():
        counted.sweep.set_to_current_time()
