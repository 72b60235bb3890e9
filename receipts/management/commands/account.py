import re
import secrets
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import CommandParser
from django.db import transaction
from django.utils import timezone

from receipts import chains
from receipts.ledger.balances import add_credit, balance_of
from sable.accounts import tokens
from sable.accounts.models import Account, Token
from sable.errors import InvalidInput
from sable.management.base import SableCommand
from sable.management.flags import Amount
from sable.money import format_usd, parse_usd

_SECRETS = {"password": "Password", "session_token": "Session token", "api_key": "API key"}


class Command(SableCommand):
    help = "Create an account if it is missing, add credit, and issue tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument(
            "--credit-usd", action=Amount, default="0", metavar="USD", help="add this much credit"
        )
        parser.add_argument(
            "--operator", action="store_true", help="let it use the admin; implies a password"
        )
        parser.add_argument("--password", action="store_true", help="set a new random password and show it")
        parser.add_argument("--session", action="store_true", help="issue a sess_ token")
        parser.add_argument("--api-key", action="store_true", help="issue an API key")

    def run(self, **options: Any) -> None:
        chains.expire_holds(timezone.now())
        document = _apply(options)
        self.say(f"{document['name']} has {format_usd(document['balance_micro_usd'])}.")
        for key, label in _SECRETS.items():
            if document[key]:
                self.say(f"{label} (shown once): {document[key]}")
        self.emit(document)


@transaction.atomic
def _apply(options: dict[str, Any]) -> dict[str, Any]:
    try:
        credit_micro_usd = parse_usd(str(options["credit_usd"]))
    except ValueError as error:
        raise InvalidInput.at("--credit-usd", str(error)) from None
    has_way_in = any(options[name] for name in ("operator", "password", "session", "api_key"))
    account = _account_named(options["name"], has_way_in=has_way_in)
    add_credit(account, credit_micro_usd)
    password = None
    if options["password"] or (options["operator"] and not account.has_usable_password()):
        account.set_password(password := secrets.token_urlsafe(15))
    if options["operator"]:
        account.is_staff = account.is_superuser = True
    account.save()
    balance = balance_of(account)
    return {
        "name": account.username,
        "balance_micro_usd": balance.balance_micro_usd,
        "held_micro_usd": balance.held_micro_usd,
        "session_token": tokens.issue(account, Token.Kind.SESSION) if options["session"] else None,
        "api_key": tokens.issue(account, Token.Kind.API_KEY) if options["api_key"] else None,
        "password": password,
    }


def _account_named(name: str, *, has_way_in: bool) -> Account:
    try:
        Account._meta.get_field("username").clean(name, None)
    except ValidationError as error:
        raise InvalidInput.at("NAME", " ".join(error.messages)) from None
    existing = Account.objects.filter(username=Account.normalize_username(name)).first()
    # Wallets spell an address in either case, and its credit must not go to a second account.
    if existing := existing or Account.objects.filter(wallet__iexact=name).first():
        return existing
    if re.fullmatch("0x[0-9a-fA-F]{40}", name) and not has_way_in:
        raise InvalidInput.at(
            "NAME", "this wallet must sign in first, since it opens only an account that it made"
        )
    return Account.objects.create_user(name)
