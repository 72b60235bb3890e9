"""Other people's code, in processes of its own: applications under test, and checks.

Start with `guests.py`. The other end of its bridge is `sable/guest/`.
"""
