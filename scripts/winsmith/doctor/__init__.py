"""Finds in seconds what would stop a source build hours in."""

from winsmith.doctor.checks import Case, Finding, examine, render
from winsmith.doctor.needs import Needs

__all__ = ["Case", "Finding", "Needs", "examine", "render"]
