"""Whole pickled modules: a tree of classes with settings and tensors, and no forward code."""
