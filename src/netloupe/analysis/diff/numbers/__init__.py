"""Weights and other constants as numbers, each with the rounding error that its storage explains."""
