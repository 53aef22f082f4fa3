"""What a recipe's build.py works with. Every file here is part of each package's digest."""

from winsmith.errors import UsageError
from winsmith.kit.package import Package
from winsmith.wheel import SITE_PACKAGES, Wheel

__all__ = ["SITE_PACKAGES", "Package", "UsageError", "Wheel"]
