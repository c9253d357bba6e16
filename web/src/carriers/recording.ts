/** A transport that replays the answers which viewer/standalone/recording.py has embedded in the page. */

import QuickLRU from "quick-lru";
import { bytesOf } from "../graph/columns";
import type {
  Address,
  Folds,
  Listing,
  PackedScene,
  Picture,
  SceneParams,
  TensorChoice,
  ValuePage,
} from "../protocol";
import type { AnswerOf, ParamsOf, RequestName, Transport } from "../transport";

const VERSION = 3;
const CHUNKS_KEPT = 32;

export interface Recording {
  version: number;
  requests: string[];
  /** The chunks, sorted by key. Each holds a JSON object of entries, deflated and in base64. */
  chunks: [firstKey: string, data: string][];
}

type Entries = Record<string, { answer?: unknown; error?: string }>;

interface Layouts {
  /** For each base folding, the number of its recorded scene. */
  bases: Record<Folds["base"], number>;
  /** The groups that are folded, or inside a folded one, in the scene for "auto". */
  closed: number[];
}

async function unpack(data: string): Promise<Entries> {
  return new Response(
    new Blob([bytesOf(data)]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

/** A recording has only whole layouts. This picks the one that best matches a request to fold or unfold one group. */
function nearestBase({ closed }: Layouts, { base, flipped: [group] }: Folds): Folds["base"] {
  if (group === undefined) return base;
  const isClosedAtFirst = closed.includes(group);
  if (base === "auto") return isClosedAtFirst ? "open" : "all";
  if (base === "all") return isClosedAtFirst ? "open" : "auto";
  return isClosedAtFirst ? "auto" : "all";
}

/** Answers from a recording, and unpacks each chunk when it is first needed. */
export function recordedTransport({ version, requests, chunks }: Recording): Transport {
  const unpacked = new QuickLRU<number, Promise<Entries>>({ maxSize: CHUNKS_KEPT });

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
      (all) => all[key] ?? { error: "That information was not exported to this HTML file." },
      () => ({ answer: undefined, error: "The file is damaged. Was all of it copied?" }),
    );
    if (found.error !== undefined) throw new Error(found.error);
    return found.answer as T;
  }

  function find<T, Params extends Address = Address & Record<string, unknown>>(
    name: string,
    { model, graph, revision: _, ...params }: Params,
  ): Promise<T> {
    const values = Object.entries(params)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, value]) => value);
    return entry([...(model === undefined ? [] : [model, graph]), name, ...values].join("/"));
  }

  async function scene({ model, graph, folds, reveal }: SceneParams): Promise<PackedScene> {
    const { models } = await entry<Listing>("models");
    const shown = models.find(({ id }) => id === model) ?? models[0];
    const address = { model: shown.id, graph: graph ?? shown.main };
    const layouts = await find<Layouts>("layouts", address);
    const base = reveal ? "open" : folds ? nearestBase(layouts, folds) : "auto";
    const picture = await find<Picture>("scene", { ...address, layout: layouts.bases[base] });
    const fixed = { provisional: false, convertible: false };
    return { model: shown, graph: address.graph, folds: { base, flipped: [] }, picture, ...fixed };
  }

  async function values({ page, ...choice }: TensorChoice): Promise<ValuePage> {
    const sizes = await find<{ pages: number; page: number; block: number }>("tensor-values", choice);
    const start = Math.min(Number(page), sizes.pages - 1) * sizes.page;
    const offset = start % sizes.block;
    const block = await find<string[]>("tensor-block", { ...choice, start: start - offset });
    return { start, pages: sizes.pages, values: block.slice(offset, offset + sizes.page) };
  }

  return {
    offers: (name) => requests.includes(name),
    request<Name extends RequestName>(name: Name, params: ParamsOf<Name>): Promise<AnswerOf<Name>> {
      if (name === "scene") return scene(params) as Promise<AnswerOf<Name>>;
      if (name === "tensor-values") return values(params as TensorChoice) as Promise<AnswerOf<Name>>;
      return find<AnswerOf<Name>, Address>(name, params);
    },
    download: () => Promise.reject(new Error("An exported HTML file can't save other files.")),
  };
}
