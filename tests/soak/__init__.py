"""The soak test: every kind of work at once, on a deployment whose processes and servers keep dying.

`make soak ARGS="--kills 200 --seed 1 --database postgresql"`. Start reading at `run.py`.
The seed fixes the blows and what each client asks for, but not how they interleave.
"""
