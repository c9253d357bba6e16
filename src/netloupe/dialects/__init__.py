"""Operator sets that several formats share, with their lowerings."""
