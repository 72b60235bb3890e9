"""How large a document may be, and the words in which every reader refuses a larger one."""

from sable.limits import MAX_NESTING, MAX_SUITE_BYTES, MAX_TASKS, MIB

# A limit on bytes is not enough: a file of tiny values, such as [0,0,0], takes many times its size in memory.
# This is more than the largest suite needs.
MAX_VALUES = 6_000_000

TOO_LARGE = f"larger than the limit of {MAX_SUITE_BYTES // MIB} MiB"
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
TOO_MANY_TASKS = f"more tasks than the limit of {MAX_TASKS:,} a suite"
TOO_MANY_VALUES = f"more values than the limit of {MAX_VALUES:,}"
