"""Queries over one graph."""

from netloupe.analysis.query import search_with_subgraphs, select_in_graphs


def search(text, model):
    return search_with_subgraphs(text, model)[model.graph]


def select(terms, layers):
    return select_in_graphs(terms, [layers])[0]
