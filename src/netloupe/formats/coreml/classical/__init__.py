"""The kinds of model that are neither networks nor programs. Each is one layer."""
