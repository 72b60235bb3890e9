from django.utils import timezone

from receipts import chains
from sable.metrics import meters
from sable.queue import job


@job
def expire_holds() -> None:
    chains.expire_holds(timezone.now())
    if counted := meters():
        counted.sweep.set_to_current_time()
