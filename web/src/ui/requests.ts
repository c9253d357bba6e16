import { type Signal, signal } from "@preact/signals";
import type { Viewer } from "../store/types";
import { messageOf, type Params } from "../transport";

const MOST_KEPT = 300;

export interface Outcome<T> {
  data?: T;
  error?: string;
}

export interface Request {
  outcome: Signal<Outcome<unknown> | null>;
  users: number;
  pending: AbortController | null;
}

/** Answers about the graph on show. Panels that want the same one share a request, which ends if all leave. */
export class Requests {
  private subject = "";
  private readonly kept = new Map<string, Request>();

  constructor(private readonly viewer: Viewer) {}

  find(subject: string, key: string): Request {
    if (subject !== this.subject) this.kept.clear();
    this.subject = subject;
    const request = this.kept.get(key) ?? { outcome: signal(null), users: 0, pending: null };
    this.kept.delete(key);
    this.kept.set(key, request);
    for (const [oldest, { users }] of this.kept) {
      if (this.kept.size <= MOST_KEPT) break;
      if (!users) this.kept.delete(oldest);
    }
    return request;
  }

  /** Sends the request unless it is answered or on its way. Returns the function to call on leaving. */
  join(request: Request, name: string, params: Params): () => void {
    request.users++;
    if (!request.pending && !request.outcome.peek()) {
      const pending = new AbortController();
      request.pending = pending;
      const settle = (outcome: Outcome<unknown>) => {
        if (pending.signal.aborted) return;
        request.pending = null;
        request.outcome.value = outcome;
      };
      this.viewer.ask(name, params, pending.signal).then(
        (data) => settle({ data }),
        (error) => settle({ error: messageOf(error) }),
      );
    }
    return () => {
      if (--request.users) return;
      request.pending?.abort();
      request.pending = null;
      if (request.outcome.peek()?.error) request.outcome.value = null;
    };
  }
}
