"""`functools.cached_property`, without the lock that it has in Python 3.11.

All the instances of a class share that lock. Threads would take turns, and a process that was
forked while another thread held it would wait for ever.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    def cached_property(method):
        made = functools.cached_property(method)
        made.lock = nullcontext()
        return made
