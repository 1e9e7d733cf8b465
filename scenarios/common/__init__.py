"""What the built-in scenarios share."""

from pathlib import Path

KIT = (Path(__file__).parent / "probes",)
"""Modules that any built-in probe may import."""
