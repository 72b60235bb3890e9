from django.apps import AppConfig


class EvalsConfig(AppConfig):
    name = "evals"

    def ready(self) -> None:
        from evals.runs.run_names import name_own_runs  # models cannot be imported before now
        from receipts import run_names

        run_names.register(name_own_runs)
