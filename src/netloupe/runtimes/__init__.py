"""The child process in which models run. Only this package imports a runtime, and it imports nothing else of ours.

Each runtime has a module with `version()`, and `load(**settings)`, which returns a function from arrays to arrays.
Its `load_timed` returns a function that times the layers, with a `report()` of all its runs.
`netloupe.running` prepares the files and the settings.
"""
