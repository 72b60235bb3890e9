import secrets
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone


def new_runner_id() -> str:
    return f"rnr_{secrets.token_hex(12)}"


class Account(AbstractUser):
    wallet = models.CharField(max_length=42, unique=True, null=True, blank=True)
    monthly_cap_micro_usd = models.PositiveBigIntegerField(null=True, blank=True)  # only null is unlimited
    # What contracts and the log call this account, so that a name can be withdrawn without breaking a check.
    runner_id = models.CharField(max_length=32, unique=True, default=new_runner_id, editable=False)
    name_withdrawn = models.BooleanField(default=False, help_text="Hides the name on public boards.")

    class Meta:
        verbose_name = "account"

    @property
    def public_name(self) -> str | None:
        return None if self.name_withdrawn else self.username


class Token(models.Model):
    class Kind(models.TextChoices):
        API_KEY = "api_key", "API key"
        SESSION = "session", "Session token"

    account = models.ForeignKey(Account, models.CASCADE, related_name="tokens")
    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=100, blank=True)
    secret_sha256 = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(max_length=20, editable=False)
    monthly_cap_micro_usd = models.PositiveBigIntegerField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name or self.hint


class Nonce(models.Model):
    """Good for one wallet sign-in."""

    value = models.CharField(max_length=32, primary_key=True)
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.value


class _Forms(models.Manager[Any]):
    def forget_old(self) -> None:
        # Read first, since on SQLite even an empty DELETE takes the one write lock.
        if (old := self.filter(sent_at__lte=timezone.now() - self.model.LIFETIME)).exists():
            old.delete()

    def keep_newest(self, account_id: int, most: int) -> None:
        own = self.filter(account=account_id)
        if beyond := list(own.order_by("-sent_at").values_list("pk", flat=True)[most:]):
            own.filter(pk__in=beyond).delete()


class _Form(models.Model):
    id = models.CharField(max_length=64, primary_key=True)
    account = models.ForeignKey(Account, models.CASCADE, related_name="+")
    sent_at = models.DateTimeField(db_index=True)

    objects = _Forms()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.id


class SentForm(_Form):
    """A form that has been acted on. See `sable/forms/once.py`."""

    LIFETIME = timedelta(days=14)  # as long as a session

    result = models.TextField(blank=True)  # encrypted; blank while its request is under way


class KeptForm(_Form):
    """What was typed into a form that was not acted on. See `sable/forms/kept.py`."""

    LIFETIME = timedelta(days=1)

    content = models.TextField()  # encrypted
