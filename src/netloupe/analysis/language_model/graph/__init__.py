"""The figures of a decoder from its graph, which is inferred anew for a prompt and for one further token."""

from __future__ import annotations

from netloupe.analysis.language_model.figures import Cache, Context, Count, LanguageModel
from netloupe.analysis.language_model.graph.anatomy import Anatomy
from netloupe.analysis.language_model.graph.caches import kept_lengths, measure_cache
from netloupe.analysis.language_model.graph.experts import find_experts
from netloupe.analysis.language_model.graph.runs import Run, Runs
from netloupe.analysis.language_model.graph.sizes import Call, Inputs
from netloupe.collector import collector_paused
from netloupe.model import Model
from netloupe.model.text import plural

_TRIAL_NEW, _TRIAL_PAST = 5, 2
"""The numbers of new and past tokens at which a graph is probed. Every table of positions is longer."""


@collector_paused()
def from_graph(model: Model, given_context: int | None) -> LanguageModel | None:
    runs = Runs(model)
    if (shown := runs.anatomy) is None:
        return None
    inputs = runs.inputs(shown)
    context = Context.chosen(given_context or inputs.given_context, shown.positions)
    source = inputs.source_length(context.tokens)
    trial, anatomy = _trial(runs, inputs, source)
    if anatomy is None and inputs.given_context:  # tracing can leave a program fit only for the sizes of its example
        inputs = runs.inputs(shown, fixes_given=True)
        trial, anatomy = _trial(runs, inputs, source)
    if anatomy is None and inputs.fixed_new and not shown.embeds_tokens:
        return None  # its attention is not over the rows of its input
    if anatomy is None:
        unknown = Count(0, "it can't be told which of its inputs' sizes are the numbers of new and earlier tokens")
        return LanguageModel("graph", context, Cache(gap=unknown.gap), unknown, unknown)
    cache = measure_cache(anatomy, inputs.batch, inputs.growing)
    if fixed := _fixed_context(inputs, anatomy, cache):
        most = fixed if anatomy.stores else context.most
        context = Context(given_context, "given", most) if given_context else Context(fixed, "fixed", most)
    source = inputs.source_length(context.tokens)
    nothing, experts = Count(0), find_experts(model.graph, anatomy)
    figures = LanguageModel("graph", context, cache, nothing, nothing, source_tokens=source or None, experts=experts)
    if anatomy.stores:
        return _with_cache(figures, runs, inputs)
    return _without_cache(figures, inputs, trial, anatomy)


def _trial(runs: Runs, inputs: Inputs, source: int) -> tuple[Run, Anatomy | None]:
    """Infers the graph at trial sizes. The anatomy is `None` unless attention gets the intended queries and keys."""
    new = inputs.fixed_new or (1 if inputs.has_stores else _TRIAL_NEW)
    past = _TRIAL_PAST * inputs.has_stores
    run = runs.run(inputs, Call(new, past, source))
    anatomy = run.anatomy
    if anatomy is None or bool(anatomy.stores) != inputs.has_stores:
        return run, None
    queries, keys = anatomy.own[0].queries, anatomy.own[0].keys
    # Some exports put the heads that share keys into the rows of one matrix.
    may_fold_heads = inputs.batch == 1 and len(anatomy.tokens.shape or ()) <= 3
    if queries != new and not (may_fold_heads and isinstance(queries, int) and queries % new == 0):
        return run, None
    has_fixed_stores = inputs.has_stores and not inputs.growing and not (isinstance(keys, int) and keys < new)
    return run, anatomy if has_fixed_stores or keys == new + past or (keys is None and anatomy.stores) else None


def _fixed_context(inputs: Inputs, anatomy: Anatomy, cache: Cache) -> int | None:
    if not anatomy.stores:
        return inputs.fixed_new
    if inputs.growing:
        return None
    seen = [site.keys for site in anatomy.own if isinstance(site.keys, int) and inputs.fixed_new]
    return max([*seen, *(layer.capacity or 0 for layer in cache.layers)], default=None)


def _with_cache(figures: LanguageModel, runs: Runs, inputs: Inputs) -> LanguageModel:
    tokens, source, batch = figures.context.tokens, figures.source_tokens or 0, inputs.batch
    if figures.overflow:
        return figures._replace(prompt_macs=Count(0, figures.overflow), token_macs=Count(0, figures.overflow))
    new = inputs.fixed_new or 1
    last = Call(new, max(tokens - new, 0), source)
    step = runs.run(inputs, last)
    anatomy = step.anatomy
    if anatomy and (kept := kept_lengths(anatomy, inputs.growing, last.past)):
        step = runs.run(inputs, last, kept)
        figures = figures._replace(cache=measure_cache(anatomy, batch, inputs.growing, kept))
        anatomy = step.anatomy
    token = step.macs
    if inputs.fixed_new is None:
        prompt = runs.run(inputs, Call(tokens, 0, source)).macs
    else:  # the calls' costs form an arithmetic series
        calls = -(-tokens // new)
        ends = [runs.run(inputs, Call(new, past, source)).macs for past in (0, (calls - 1) * new)]
        prompt = Count(calls * (ends[0].value + ends[1].value) // 2, ends[0].gap or ends[1].gap)
        note = f"the graph takes {plural(new, 'token')} at a time, so the prompt is {plural(calls, 'call')}"
        figures = figures._replace(notes=[note + ", and a new token costs a whole call" * (new > 1)])
    attention = [site.macs for site in (*anatomy.own, *anatomy.cross)] if anatomy else []
    return figures._replace(
        prompt_macs=prompt._replace(value=prompt.value // batch),
        token_macs=token._replace(value=token.value // batch),
        token_attention_macs=sum(macs for macs in attention if isinstance(macs, int)) // batch,
    )


def _without_cache(figures: LanguageModel, inputs: Inputs, trial: Run, anatomy: Anatomy) -> LanguageModel:
    """Extrapolates the trial's MACs, split by what they grow with: pairs of tokens, tokens, or neither."""
    total, new, tokens = trial.macs, inputs.fixed_new or _TRIAL_NEW, figures.context.tokens
    if total.gap:
        return figures._replace(prompt_macs=Count(0, total.gap), token_macs=Count(0, total.gap))
    source_bits = anatomy.source_bits
    parts = (
        [site.macs for site in anatomy.own],
        [site.macs for site in anatomy.cross],
        [datum.macs for datum in anatomy.flow.results if datum.sources and not datum.sources & ~source_bits],
        [head.macs] if (head := anatomy.last_token_head) else [],
    )
    own, cross, source, last_only = (sum(m for m in part if isinstance(m, int)) // inputs.batch for part in parts)
    each_token = (total.value // inputs.batch - own - source - last_only) // new
    attention = own // new**2 * tokens
    return figures._replace(
        prompt_macs=Count(source + last_only + tokens * (each_token + attention)),
        token_macs=Count(last_only + each_token + attention),
        token_attention_macs=attention + cross // new,
        notes=["the graph reads no cache, so each new token repeats the prompt; the figure is for a graph that does"],
    )
