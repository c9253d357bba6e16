"""Comparing matched vertices in execution order. What is not shown to be equal is a change, or listed as unchecked."""
