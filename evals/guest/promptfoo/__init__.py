"""Runs what a promptfoo config names, by promptfoo's rules: its providers, transforms and checks in code.

`evals/suitefiles/promptfoo/` reads them as plain data, into `SuiteDraft.applications` and `Task.promptfoo`.
"""
