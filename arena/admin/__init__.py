from arena.admin import models, passes, records, suites

__all__ = ["models", "passes", "records", "suites"]
