from django.http import HttpRequest

from sable.accounts.models import Account


def account_of(request: HttpRequest) -> Account:
    """For views behind `login_required`."""
    assert isinstance(request.user, Account)
    return request.user
