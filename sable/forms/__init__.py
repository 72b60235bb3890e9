"""What every posting form has, in the portal and the admin, without asking for it.

`stamps.py` signs into each form who was shown it, where, and what it showed. From that, `once.py` acts on a
form once however often it is sent, `kept.py` holds what was typed across a sign-in or a refusal, and
`edits.py` finds what has changed since the page opened. `middleware.py` puts the first two around every view.
"""
