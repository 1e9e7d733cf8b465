"""Runs a Windows interpreter and Windows wheels on Linux, under Wine."""

from harness.hosts.wine.host import WineHost
from harness.hosts.wine.programs import describe_wine

__all__ = ["WineHost", "describe_wine"]
