from importlib.util import find_spec

collect_ignore_glob = [] if find_spec("ai_edge_litert") else ["test_*.py"]
