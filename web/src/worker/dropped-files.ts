/** Dropped files as files of Python's. Their bytes stay on the disk, and only the slices that it reads are loaded. */

import type { PyodideAPI } from "pyodide";

const READ_ONLY = 0o444;

/** The fields of a file in Emscripten's memory file system that we set. */
interface MemoryFile {
  usedBytes: number;
  stream_ops: object;
}

export function readSlice(blob: Blob, offset: number, length: number): Uint8Array {
  return new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(offset, offset + length)));
}

export function linkFile({ FS }: PyodideAPI, path: string, file: File): void {
  FS.writeFile(path, "");
  FS.chmod(path, READ_ONLY);
  const node = FS.lookupPath(path, {}).node as unknown as MemoryFile;
  node.usedBytes = file.size;
  node.stream_ops = {
    ...node.stream_ops,
    read(_stream: unknown, heap: Int8Array, at: number, length: number, offset: number): number {
      try {
        const slice = readSlice(file, offset, length);
        heap.set(slice, at);
        return slice.length;
      } catch {
        // A browser refuses to read a file that has changed since it was dropped.
        // Python takes a short read to mean the same, and says so.
        return 0;
      }
    },
  };
}
