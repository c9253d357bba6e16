/** Answers that Python has put into the page, as viewer/standalone/recording.py writes them. */

import type { WireScene } from "../engine/wire";
import type { Folds } from "../store/types";
import type { Params, Transport } from "../transport";

const VERSION = 1;

export interface Recording {
  version: number;
  requests: string[];
  /** In the order of their keys. Each holds a JSON object of entries, deflated and in base64. */
  chunks: [firstKey: string, data: string][];
}

type Entries = Record<string, { answer?: unknown; error?: string }>;

interface Layouts {
  /** The number of the scene that stands for each way of folding. */
  bases: Record<Folds["base"], number>;
  /** The groups that are folded, or inside a folded one, in the scene for "auto". */
  closed: number[];
}

function unpack(data: string): Promise<Entries> {
  const text = atob(data);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** Of the layouts on record, the nearest to a wish for one group to be the other way. */
function nearestBase({ closed }: Layouts, { base, flipped: [group] }: Folds): Folds["base"] {
  if (group === undefined) return base;
  const isClosedAtFirst = closed.includes(group);
  if (base === "auto") return isClosedAtFirst ? "open" : "all";
  if (base === "all") return isClosedAtFirst ? "open" : "auto";
  return isClosedAtFirst ? "auto" : "all";
}

/** Answers from a recording, and unpacks each chunk when it is first needed. */
export function recordedTransport({ version, requests, chunks }: Recording): Transport {
  const unpacked = new Map<number, Promise<Entries>>();

  async function entry<T>(key: string): Promise<T> {
    if (version !== VERSION)
      throw new Error(`The data of this file is of version ${version}, not ${VERSION}.`);
    const chunk = Math.max(
      0,
      chunks.findLastIndex(([firstKey]) => firstKey <= key),
    );
    const entries = unpacked.get(chunk) ?? unpack(chunks[chunk][1]);
    unpacked.set(chunk, entries);
    const found = await entries.then(
      (all) => all[key] ?? { error: "This file does not hold that." },
      () => ({ answer: undefined, error: "The file is damaged. Was all of it copied?" }),
    );
    if (found.error !== undefined) throw new Error(found.error);
    return found.answer as T;
  }

  function find<T>(name: string, { model, graph, ...params }: Params): Promise<T> {
    if (model === undefined) return entry([name, ...Object.values(params)].join("/"));
    const values = Object.keys(params)
      .sort()
      .map((each) => params[each]);
    return entry([model, graph, name, ...values].join("/"));
  }

  async function scene({ model, graph, folds, reveal }: Params): Promise<WireScene> {
    const { models } = await entry<{ models: WireScene["model"][] }>("models");
    const shown = models.find(({ id }) => id === model) ?? models[0];
    const address = { model: shown.id, graph: graph ?? shown.main };
    const layouts = await find<Layouts>("layouts", address);
    const base = reveal ? "open" : folds ? nearestBase(layouts, folds as Folds) : "auto";
    const answer = await find<WireScene>("scene", { ...address, layout: layouts.bases[base] });
    return { ...answer, model: shown, folds: { base, flipped: [] } };
  }

  async function values({ page, ...choice }: Params) {
    const sizes = await find<{ pages: number; page: number; block: number }>("tensor-values", choice);
    const start = Math.min(Number(page), sizes.pages - 1) * sizes.page;
    const offset = start % sizes.block;
    const block = await find<string[]>("tensor-block", { ...choice, start: start - offset });
    return { start, pages: sizes.pages, values: block.slice(offset, offset + sizes.page) };
  }

  return {
    offers: (name) => requests.includes(name),
    request<T>(name: string, params: Params) {
      if (name === "scene") return scene(params) as Promise<T>;
      return name === "tensor-values" ? (values(params) as Promise<T>) : find<T>(name, params);
    },
    download: () => Promise.reject(new Error("This file can't make others.")),
  };
}
