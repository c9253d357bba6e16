"""Diagrams for the layout tests."""

import random

from msgspec.structs import replace

from netloupe.layout import NO_GROUP, Diagram, Group


def plain(count, edges, **options):
    """Equal cards with one labelled value each."""
    sources = [source for source, _ in edges]
    return Diagram(
        widths=[80.0] * count,
        heights=[24.0] * count,
        sources=sources,
        targets=[target for _, target in edges],
        values=sources,
        label_widths=[50.0] * count,
        **options,
    )


def residual_edges(blocks, first=0):
    """Blocks of two cards and a join, after card `first`."""
    edges = []
    for start in range(first, first + 3 * blocks, 3):
        edges += [(start, start + 1), (start + 1, start + 2), (start + 2, start + 3), (start, start + 3)]
    return edges


def grid(side):
    edges = [(card, card + 1) for card in range(side * side) if (card + 1) % side]
    return plain(side * side, edges + [(card, card + side) for card in range(side * (side - 1))])


def nested_skips(skips):
    count = 2 * skips + 2
    return plain(count, [(c, c + 1) for c in range(count - 1)] + [(c, count - 1 - c) for c in range(skips)])


def random_diagram(seed, *, cycles=False, groups=False):
    """Mixed sizes, several values a card, repeated edges, loose cards and shuffled numbers."""
    rng = random.Random(seed)
    count = rng.choice([1, 2, 5, 12, 30, 60])
    reach = rng.choice([1, 2, 4, count])
    numbers = list(range(count))
    if rng.random() < 0.5:
        rng.shuffle(numbers)
    sources, targets, values = [], [], []
    for card in range(count):
        for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 2, 4])):
            source = card - rng.randint(1, reach)
            if cycles and rng.random() < 0.15:
                source = rng.randrange(count)
            if source >= 0:
                sources.append(numbers[source])
                targets.append(numbers[card])
                values.append(3 * numbers[source] + rng.choice([0, 0, 0, 1, 2]))
    diagram = Diagram(
        widths=[rng.choice([8, 40, 75.5, 120, 260]) for _ in range(count)],
        heights=[rng.choice([8, 22, 22, 54, 130]) for _ in range(count)],
        sources=sources,
        targets=targets,
        values=values,
        label_widths=[rng.choice([0, 20, 64, 150]) for _ in range(3 * count)],
        direction=rng.choice(["down", "right"]),
    )
    return _with_groups(diagram, numbers, rng) if groups else diagram


def _with_groups(diagram, numbers, rng):
    groups = [Group(rng.randrange(NO_GROUP, index), rng.choice([30, 200])) for index in range(rng.randint(1, 6))]
    homes = [NO_GROUP] * len(numbers)
    home = NO_GROUP
    for card in numbers:
        if rng.random() < 0.3:
            home = rng.randrange(NO_GROUP, len(groups))
        homes[card] = home
    return replace(diagram, groups=groups, card_groups=homes)
