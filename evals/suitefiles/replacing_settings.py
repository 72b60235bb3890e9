"""What becomes of a suite's settings when a file replaces its cases."""

from dataclasses import replace

from evals.content import Settings, SuiteDraft


def with_settings_kept(read: SuiteDraft, kept: Settings) -> SuiteDraft:
    """`read`, with `kept`'s value for each setting and option that its file did not state.

    The two may clash, as a kept `tool_choice` does with the file's other tools. Saving checks for that.
    """
    unstated = {key: value for key, value in kept.document().items() if key not in read.stated}
    return replace(read, settings=read.settings.changed(unstated))
