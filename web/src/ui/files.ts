/** Files that the user picks or drops. */

import type { Chrome } from "./chrome";

const LARGEST_OVERLAY = 256 * 2 ** 20;
/** The largest file that fits in a request as base64. A larger one is compressed first. */
const LARGEST_SENT = 8 * 2 ** 20;
const OVERLAY_ENDING = /\.(csv|tsv|log)$/i;
/** Endings that overlays share with models and their companions, so that the content must decide. */
const SHARED_ENDING = /\.(json|txt)$|^[^.]*$/i;
const PROFILER_WORDS =
  /"cat"\s*:\s*"(Session|Node)"|"averageMs"|netloupe-profile|=== Profile \(|avg[ _]ms|trtexec/;
const SNIFFED_BYTES = 2 ** 20;
const MAX_DROPPED_FILES = 2000;

type Choice = { multiple?: boolean; webkitdirectory?: boolean };

function pick(choice: Choice, take: (files: File[]) => void): void {
  const input = Object.assign(document.createElement("input"), { type: "file" }, choice);
  input.onchange = () => input.files?.length && take([...input.files]);
  input.click();
}

export function pickModel(chrome: Chrome): void {
  pick({ multiple: true }, (files) => chrome.viewer.files.open(files));
}

export function pickFolder(chrome: Chrome): void {
  pick({ webkitdirectory: true }, (files) => {
    const shown = files.filter((file) => !file.webkitRelativePath.includes("/."));
    void chrome.viewer.files.open(shown.map((file) => withPath(file, file.webkitRelativePath)));
  });
}

/** The same file, with its relative path as its name. */
function withPath(file: File, path: string): File {
  return new File([file], path);
}

/** The dropped files, including those in folders except hidden ones. Call it synchronously from the drop event. */
export async function droppedFiles(drop: DataTransfer): Promise<File[]> {
  const entries = [...drop.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return [...drop.files];
  const files: File[] = [];
  // The list grows while it is walked.
  for (const entry of entries) {
    if (entries.length > MAX_DROPPED_FILES)
      throw new Error(`That folder holds over ${MAX_DROPPED_FILES} files. Drop the model's own folder.`);
    if (entry.isDirectory) {
      const reader = (entry as FileSystemDirectoryEntry).createReader();
      const next = () => new Promise<FileSystemEntry[]>((take, fail) => reader.readEntries(take, fail));
      for (let some = await next(); some.length; some = await next())
        entries.push(...some.filter((inner) => !inner.name.startsWith(".")));
    } else {
      const file = await new Promise<File>((take, fail) => (entry as FileSystemFileEntry).file(take, fail));
      files.push(withPath(file, entry.fullPath.slice(1)));
    }
  }
  if (!files.length) throw new Error("That folder is empty.");
  return files;
}

export function pickOverlay(chrome: Chrome): void {
  pick({}, ([file]) => void paintFile(chrome, file));
}

/** A profile or a table that is dropped on an open model is painted on it. Anything else opens as a model. */
export async function openDropped(chrome: Chrome, files: File[]): Promise<void> {
  const { viewer } = chrome;
  const mayPaint = files.length === 1 && viewer.subject.value && viewer.transport.offers("overlay-file");
  if (mayPaint && (await isOverlay(files[0]))) await paintFile(chrome, files[0]);
  else await viewer.files.open(files);
}

async function isOverlay(file: File): Promise<boolean> {
  if (OVERLAY_ENDING.test(file.name)) return true;
  if (!SHARED_ENDING.test(file.name)) return false;
  // Without its zero bytes, UTF-16 is near enough to ASCII.
  return PROFILER_WORDS.test((await file.slice(0, SNIFFED_BYTES).text()).replaceAll("\0", ""));
}

/** Paints a file as an overlay. Python gets the raw bytes, since it detects more encodings than a browser. */
async function paintFile(chrome: Chrome, file: File): Promise<void> {
  const complain = (cause: string) => chrome.viewer.notices.complain(`${file.name}: ${cause}`);
  if (file.size > LARGEST_OVERLAY) return complain("is over 256 MiB. Profile fewer runs.");
  const packed = () => new Response(file.stream().pipeThrough(new CompressionStream("gzip"))).blob();
  const sent = file.size > LARGEST_SENT ? await packed().catch(() => file) : file;
  if (sent.size > LARGEST_SENT)
    return complain("is over 8 MiB even when compressed. Name it as the overlay when you start netloupe.");
  const reader = new FileReader();
  reader.onerror = () => complain("can't be read.");
  reader.onload = () => {
    chrome.overlay.value = { name: file.name, data: String(reader.result).split(",")[1] ?? "" };
  };
  reader.readAsDataURL(sent);
}
