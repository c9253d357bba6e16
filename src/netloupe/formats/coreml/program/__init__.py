"""ML programs: the functions of MIL, the Model Intermediate Language, and their weight files."""
