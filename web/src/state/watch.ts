import { effect } from "@preact/signals";

/** An effect that ends with `lifetime`. */
export function watch(lifetime: AbortSignal, run: Parameters<typeof effect>[0]): void {
  lifetime.addEventListener("abort", effect(run));
}
