"""A model as the diff sees it: one graph of operations, in a form that does not depend on the format."""
