import type { FromWorker } from "./messages";

export function post(message: FromWorker, transfer: Transferable[] = []): void {
  postMessage(message, transfer);
}
