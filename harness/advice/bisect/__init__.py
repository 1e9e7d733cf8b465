"""Finds the release of a package at which a cell's verdict changes."""
