from django.db.models import Q

from catalogue.models import Alias, Route


def first_engines(*models: str) -> frozenset[str]:
    """Those that a run of these models, named by id or alias, will wait on."""
    aliased = Alias.objects.filter(name__in=models).values("model")
    routes = Route.objects.filter(Q(model__in=models) | Q(model__in=aliased)).reverse()
    return frozenset(dict(routes.values_list("model", "engine")).values())
