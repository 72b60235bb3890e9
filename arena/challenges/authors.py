"""The group whose members write challenges. The suites' admin page confines each to their own."""

from typing import Any

from django.apps import AppConfig
from django.apps import apps as installed_apps

GROUP = "authors"
_PERMISSIONS = ("add_suite", "change_suite", "view_suite")


def create_group(app_config: AppConfig, apps: Any = installed_apps, **_: object) -> None:
    from django.contrib.auth.management import create_permissions  # needs the models to be loaded

    try:
        groups, permissions = (apps.get_model("auth", name).objects for name in ("Group", "Permission"))
    except LookupError:  # a partial `migrate` has not made auth's tables yet
        return
    # Django makes this app's permissions only after this handler has run, and the group needs them now.
    create_permissions(app_config, verbosity=0, apps=apps)
    group = groups.get_or_create(name=GROUP)[0]
    group.permissions.set(permissions.filter(content_type__app_label="arena", codename__in=_PERMISSIONS))
