from evals.admin import skills

__all__ = ["skills"]
