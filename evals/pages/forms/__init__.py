"""The forms of a suite and of a case. They only gather text: the one suite validator checks it.

A form cannot carry every value exactly, so whatever was left alone or not sent is taken from what is stored.
"""
