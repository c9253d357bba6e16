"""The functions that answer the requests of `viewer.protocol`. They run in several threads at once."""
