"""Asks Stint whether a call may spend: plain calls, and ASGI middleware."""

from .client import Stint, StintError, Verdict
from .middleware import Metering, StintMiddleware

__all__ = ["Metering", "Stint", "StintError", "StintMiddleware", "Verdict"]
