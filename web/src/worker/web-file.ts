/** A model on a web server, for storage/browser_web.py. */

import { readSlice } from "./dropped-files";

const HEAD_BYTES = 2 ** 16;
const PRECONDITION_FAILED = 412;

interface WebFile {
  /** 200 if it is open, 0 if the browser has refused or failed, or else the server's status. */
  status: number;
  size?: number;
  /** The bytes, or the status of a failure. */
  read?(offset: number, length: number): Uint8Array | number;
}

function get(url: string, offset?: number, length = 0): XMLHttpRequest {
  const request = new XMLHttpRequest();
  request.open("GET", url, false);
  request.responseType = "blob";
  if (offset !== undefined) request.setRequestHeader("Range", `bytes=${offset}-${offset + length - 1}`);
  request.send();
  return request;
}

/** Unlike getResponseHeader, this logs no error for a header that the server does not let us see. */
function header(answer: XMLHttpRequest, name: string): string | undefined {
  return new RegExp(`^${name}: (.*?)\r?$`, "im").exec(answer.getAllResponseHeaders())?.[1];
}

const totalSize = (answer: XMLHttpRequest) => Number(header(answer, "content-range")?.split("/")[1]);
const version = (answer: XMLHttpRequest) =>
  `${totalSize(answer)} ${header(answer, "etag") ?? header(answer, "last-modified")}`;

function whole({ status, response: blob }: XMLHttpRequest): WebFile {
  if (status !== 200) return { status };
  return { status, size: blob.size, read: (offset, length) => readSlice(blob, offset, length) };
}

function byRanges(url: string, first: XMLHttpRequest): WebFile {
  return {
    status: 200,
    size: totalSize(first),
    read(offset, length) {
      if (offset + length <= first.response.size) return readSlice(first.response, offset, length);
      const answer = get(url, offset, length);
      if (answer.status >= 400 && answer.status !== 416) return answer.status;
      const isAsAsked = header(answer, "content-range")?.startsWith(`bytes ${offset}-`);
      if (!isAsAsked || version(answer) !== version(first)) return PRECONDITION_FAILED;
      return readSlice(answer.response, 0, length);
    },
  };
}

/** The file is read by ranges if the server has them and shows us their headers, and is otherwise downloaded. */
export function openUrl(url: string): WebFile {
  try {
    const first = get(url, 0, HEAD_BYTES);
    if (first.status === 206 && totalSize(first)) return byRanges(url, first);
    return whole(first.status === 206 || first.status === 416 ? get(url) : first);
  } catch {
    return { status: 0 };
  }
}
