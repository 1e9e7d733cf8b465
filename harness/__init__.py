"""Runs real profiler releases and records which pairings give a trace that a person can open."""

__version__ = "0.1.0"
