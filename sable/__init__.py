"""The Python API, and what every app may import: settings, the command line, errors, money and accounts.

    result = sable.evaluate("cases.csv", target=my_app)
    result.assert_ok()

The API is in `python/`. Start with `settings.py` and `errors.py`. `reading/` checks what people
type or upload, and `api/` holds what every /v1 route shares.
"""

from importlib import import_module

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from sable.python.evaluating import evaluate, evaluate_async
    from sable.python.results import Error, Result, Run, Sample
else:

    def __getattr__(name):
        """Every process of Sable's imports this package, and few of them use the API."""
        if name not in __all__:
            raise AttributeError(f"module 'sable' has no attribute {name!r}")
        return getattr(import_module(f"sable.python.{'evaluating' if name.islower() else 'results'}"), name)


__all__ = ["Error", "Result", "Run", "Sample", "evaluate", "evaluate_async"]
