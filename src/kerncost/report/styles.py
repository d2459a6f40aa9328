"""The old place of PLAIN_WIDTH."""

from kerncost.report.render.plain import PLAIN_WIDTH

__all__ = ["PLAIN_WIDTH"]
