/** Files that the user picks or drops. */

import type { Chrome } from "./chrome";

const LARGEST_OVERLAY = 8 * 2 ** 20;

function pick({ viewer }: Chrome, multiple: boolean, take: (files: File[]) => void): void {
  const input = viewer.root.ownerDocument.createElement("input");
  input.type = "file";
  input.multiple = multiple;
  input.onchange = () => input.files?.length && take([...input.files]);
  input.click();
}

export function pickModel(chrome: Chrome): void {
  pick(chrome, true, chrome.viewer.openFiles);
}

/** The bytes go to Python as they are, since it knows more encodings than a browser guesses. */
export function pickOverlay(chrome: Chrome): void {
  pick(chrome, false, ([file]) => {
    const complain = (cause: string) => {
      chrome.viewer.notice.value = { text: `${file.name}: ${cause}`, severity: "error" };
    };
    if (file.size > LARGEST_OVERLAY) return complain("is too large to send. Pass it as --overlay.");
    const reader = new FileReader();
    reader.onerror = () => complain("can't be read.");
    reader.onload = () => {
      chrome.overlay.value = { name: file.name, data: String(reader.result).split(",")[1] ?? "" };
    };
    reader.readAsDataURL(file);
  });
}
