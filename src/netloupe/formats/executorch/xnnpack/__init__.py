"""The graph inside a delegate for XNNPACK, the usual back end for processors."""
