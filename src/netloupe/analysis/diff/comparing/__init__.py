"""Compares paired vertices in execution order. Whatever is not shown to be equal is a change, or is unchecked."""
