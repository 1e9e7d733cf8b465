"""Starts TensorBoard or xprof, and asks whether it shows a capture."""
