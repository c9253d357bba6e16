/** Files that the user picks or drops. */

import type { Chrome } from "./chrome";

const LARGEST_OVERLAY = 8 * 2 ** 20;

function pick(multiple: boolean, take: (files: File[]) => void): void {
  const input = document.createElement("input");
  input.type = "file";
  input.multiple = multiple;
  input.onchange = () => input.files?.length && take([...input.files]);
  input.click();
}

export function pickModel(chrome: Chrome): void {
  pick(true, (files) => chrome.viewer.files.open(files));
}

/** The bytes go to Python as they are, since it knows more encodings than a browser guesses. */
export function pickOverlay(chrome: Chrome): void {
  pick(false, ([file]) => {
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
