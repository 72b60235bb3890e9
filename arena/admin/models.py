"""The catalogue's page of models, with what only this app knows: what deleting one does to suites."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest

from arena.consequences import of_deleting
from arena.models import Suite
from catalogue.admin import ModelAdmin
from catalogue.models import Model
from sable.errors import SableError
from sable.forms.edits import Edit, Part

admin.site.unregister(Model)


@admin.register(Model)
class ModelInUseAdmin(ModelAdmin):
    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django calls this to ask, and again to delete, for one model or for several."""
        following = [sentence for model in objs for sentence in of_deleting(model)]
        is_deleting = bool(request.POST.get("post"))
        if Edit(request, [Part("consequences", "", following, is_compared=is_deleting)]).changes:
            message = "Nothing was deleted, because what follows from it has changed since you were asked."
            raise SableError("consequences_changed", message, status=409)
        if not is_deleting:
            for sentence in following:
                messages.warning(request, sentence)
        listed, counts, *obstacles = super().get_deleted_objects(objs, request)
        roster = Suite.roster.through._meta  # its rows have no names, and the warnings say what they mean
        counts.pop(str(roster.verbose_name_plural), None)
        return _without(listed, str(roster.object_name)), counts, *obstacles


def _without(listed: list[Any], name: str) -> list[Any]:
    kept = (item for item in listed if isinstance(item, list) or f"{name} object (" not in item)
    return [_without(item, name) if isinstance(item, list) else item for item in kept]
