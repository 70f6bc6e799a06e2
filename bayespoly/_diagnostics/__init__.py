"""Whether to trust a fit: leave-one-out, classical tests, and what they show in words."""

from bayespoly._diagnostics.diagnostics import Diagnostics, diagnose
from bayespoly._diagnostics.findings import findings

__all__ = ["Diagnostics", "diagnose", "findings"]
