"""What stands between a request and its view, and keeps one caller from occupying a web process.

Start with `visits.py`, which says what a request holds and when. `rooms.py` counts the places, `rates.py`
limits callers, `middleware.py` reads a body before any view does, and `worker.py` drops slow clients.
"""
