"""The three APIs that an engine may speak. The rest of Sable knows only the shapes of chat.

Each module has its `PATH`, `body`, which writes a request but for its model and token limit,
and `as_chat`, which restates a reply. A translator handles one turn at a time, and drops no parameter:
what its API cannot say raises `Unsupported`.
"""
