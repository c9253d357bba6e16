import { type Signal, signal } from "@preact/signals";
import QuickLRU from "quick-lru";
import type { Address } from "../protocol";
import type { Viewer } from "../state/viewer";
import { messageOf, type RequestName } from "../transport";

const ANSWERS_KEPT = 200;

export interface Outcome<T> {
  data?: T;
  error?: string;
}

export interface Query {
  name: RequestName;
  params: Address;
  outcome: Signal<Outcome<unknown> | null>;
  users: number;
  pending: AbortController | null;
}

/** Caches answers about the displayed revision. Panels share a request, which is aborted when none needs it. */
export class AnswerCache {
  private revision = "";
  private readonly queries = new QuickLRU<string, Query>({ maxSize: ANSWERS_KEPT });

  constructor(private readonly viewer: Viewer) {}

  find(name: RequestName, params: Address): Query {
    const revision = `${params.model}/${params.revision}`;
    if (revision !== this.revision) this.queries.clear();
    this.revision = revision;
    const key = `${name} ${JSON.stringify(params)}`;
    const query = this.queries.get(key) ?? { name, params, outcome: signal(null), users: 0, pending: null };
    this.queries.set(key, query);
    return query;
  }

  /** Subscribes to a query, and sends it unless it is answered or pending. Returns the function that unsubscribes. */
  join(query: Query): () => void {
    query.users++;
    if (!query.pending && !query.outcome.peek()) void this.send(query);
    return () => {
      if (--query.users) return;
      query.pending?.abort();
      query.pending = null;
      if (query.outcome.peek()?.error) query.outcome.value = null;
    };
  }

  /** Resends the failed requests, once the server can be reached again. */
  retryFailed(): void {
    for (const query of this.queries.values())
      if (query.users && !query.pending && query.outcome.peek()?.error) void this.send(query);
  }

  private async send(query: Query): Promise<void> {
    const { transport, tabs } = this.viewer;
    const pending = new AbortController();
    query.pending = pending;
    const outcome = await transport.request(query.name, query.params, pending.signal).then(
      (data) => ({ data }),
      async (error) => {
        // If the cause is a newer revision, the page switches to it, and this error is never shown.
        if (!pending.signal.aborted) await tabs.refresh();
        return { error: messageOf(error) };
      },
    );
    if (pending.signal.aborted) return;
    query.pending = null;
    query.outcome.value = outcome;
  }
}
