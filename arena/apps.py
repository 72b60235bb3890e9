from django.apps import AppConfig
from django.db.models.signals import post_migrate

from arena.challenges.authors import create_group


class ArenaConfig(AppConfig):
    name = "arena"

    def ready(self) -> None:
        post_migrate.connect(create_group, sender=self)
