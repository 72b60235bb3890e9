import threading

from django.apps import AppConfig

from sable.monitoring.logs import log_thread_error


class SableConfig(AppConfig):
    name = "sable"

    def ready(self) -> None:
        threading.excepthook = log_thread_error
