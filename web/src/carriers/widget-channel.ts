/** Requests and answers as custom messages of an anywidget model. The other end is viewer/widget.py. */

interface Reply {
  id: string;
  error?: string;
  /** The name and media type of an answer that is a file. */
  file?: [string, string];
}

type Listener = (reply: Reply, buffers: DataView<ArrayBuffer>[]) => void;

export interface WidgetModel {
  get<T>(name: string): T;
  send(message: object): void;
  on(event: "msg:custom", listener: Listener): void;
  off(event: "msg:custom", listener: Listener): void;
}

export type Answer = Reply & { data: DataView<ArrayBuffer> };
export type Ask = (name: string, params: object, signal?: AbortSignal) => Promise<Answer>;

/** Jupyter's server drops the connection to the kernel on a message of 10 MiB. */
const LARGEST_REQUEST = 9 * 2 ** 20;

export function openChannel(model: WidgetModel, lifetime: AbortSignal): Ask {
  const waiting = new Map<string, (answer: Answer) => void>();
  const listener: Listener = (reply, buffers) => waiting.get(reply.id)?.({ ...reply, data: buffers?.[0] });
  model.on("msg:custom", listener);
  lifetime.addEventListener("abort", () => model.off("msg:custom", listener));

  return (name, params, signal) => {
    // Every view of the widget, in any tab, receives every answer, so ids must be unique across them.
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const text = JSON.stringify(params);
    const ended = new AbortController();
    return new Promise<Answer>((resolve, reject) => {
      signal?.throwIfAborted();
      if (text.length > LARGEST_REQUEST) throw new Error("That is too large to send to a notebook's kernel.");
      signal?.addEventListener("abort", () => reject(signal.reason), { signal: ended.signal });
      waiting.set(id, (answer) => (answer.error ? reject(new Error(answer.error)) : resolve(answer)));
      try {
        model.send({ id, name, params: JSON.parse(text) });
      } catch {
        throw new Error("The kernel has been stopped or restarted. Run the cell again.");
      }
    }).finally(() => {
      waiting.delete(id);
      ended.abort();
    });
  };
}

export function jsonOf<T>({ data }: Answer): T {
  return JSON.parse(new TextDecoder().decode(data));
}
