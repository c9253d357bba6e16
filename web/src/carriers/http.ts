import type { Transport } from "../transport";

const GONE = "netloupe does not answer. Has it been stopped? This page will keep trying to reconnect.";

function refusal(status: number, body: string): Error {
  try {
    return new Error(JSON.parse(body).error);
  } catch {
    return new Error(`The server answered with status ${status}.`);
  }
}

/** Requests to the server that sent the page, under whatever path a proxy has put it. */
export function httpTransport(page: URL, lacks: string[]): Transport {
  const base = `${page.origin}${page.pathname.replace(/\/?$/, "/")}api/`;
  const headers = { "X-Netloupe-Token": page.searchParams.get("token") ?? "" };

  async function post(name: string, params: object, signal?: AbortSignal): Promise<Response> {
    const response = await fetch(base + name, {
      method: "POST",
      headers,
      body: JSON.stringify(params),
      signal,
    }).catch((error) => {
      throw signal?.aborted ? error : new Error(GONE);
    });
    if (!response.ok || response.headers.has("X-Netloupe-Refused"))
      throw refusal(response.status, await response.text());
    return response;
  }

  // fetch can't tell how much of a body has been sent.
  function put(batch: string, file: File, progress: (sent: number) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      request.open("PUT", `${base}upload?${new URLSearchParams({ batch, name: file.name })}`);
      for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
      request.upload.onprogress = (event) => progress(event.loaded);
      request.onerror = () =>
        reject(new Error(`${file.name}: could not be sent. Has netloupe been stopped?`));
      request.onload = () => {
        if (request.status === 200 && !request.getResponseHeader("X-Netloupe-Refused")) resolve();
        else reject(refusal(request.status, request.responseText));
      };
      request.send(file);
    });
  }

  return {
    needsHeartbeat: true,
    offers: (name) => !lacks.includes(name),
    request: async (name, params, signal) => (await post(name, params, signal)).json(),
    async download(name, params) {
      const response = await post(name, params);
      const disposition = response.headers.get("Content-Disposition") ?? "";
      return { name: decodeURIComponent(disposition.split("''")[1] ?? name), data: await response.blob() };
    },
    async upload(files, progress) {
      const batch = crypto.getRandomValues(new Uint32Array(4)).join("-");
      let done = 0;
      progress(done);
      for (const file of files) {
        await put(batch, file, (sent) => progress(done + sent));
        done += file.size;
      }
      return batch;
    },
  };
}
