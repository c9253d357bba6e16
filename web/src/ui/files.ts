/** Files that the user picks or drops. */

import type { Chrome } from "./chrome";

const LARGEST_OVERLAY = 8 * 2 ** 20;
const MOST_DROPPED_FILES = 2000;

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

/** The same bytes, under a name that has the folders in it. */
function withPath(file: File, path: string): File {
  return new File([file], path);
}

/** The files of a drop, with those in its folders but not the hidden ones. Call it while the event lasts. */
export async function droppedFiles(drop: DataTransfer): Promise<File[]> {
  const entries = [...drop.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return [...drop.files];
  const files: File[] = [];
  // The list grows while it is walked.
  for (const entry of entries) {
    if (entries.length > MOST_DROPPED_FILES)
      throw new Error(`That folder holds over ${MOST_DROPPED_FILES} files. Drop the model's own folder.`);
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

/** The bytes go to Python as they are, since it knows more encodings than a browser guesses. */
export function pickOverlay(chrome: Chrome): void {
  pick({}, ([file]) => {
    const complain = (cause: string) => chrome.viewer.notices.complain(`${file.name}: ${cause}`);
    if (file.size > LARGEST_OVERLAY)
      return complain("is over 8 MiB. Keep only the columns of names and numbers.");
    const reader = new FileReader();
    reader.onerror = () => complain("can't be read.");
    reader.onload = () => {
      chrome.overlay.value = { name: file.name, data: String(reader.result).split(",")[1] ?? "" };
    };
    reader.readAsDataURL(file);
  });
}
