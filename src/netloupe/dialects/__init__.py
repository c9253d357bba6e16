"""Ways to spell operations that several formats share."""
