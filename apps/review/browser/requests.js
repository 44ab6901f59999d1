// Asking the app's server, in routes.py.

const SCANS_KEPT = 8;
const scans = new Map();
export const webgl = Boolean(document.createElement("canvas").getContext("webgl2"));

export async function ask(path, options) {
  const reply = await fetch(path, options).catch(() => null);
  if (reply?.ok && !reply.redirected) return reply;
  const explained = reply?.headers.get("content-type")?.startsWith("text/plain");
  throw new Error(explained ? await reply.text() : "The app doesn't answer, or you are logged out.");
}

// A volume comes as NIfTI, in an ArrayBuffer, and anything else as a list of pictures.
// Either way, a scan has its `sides` and a `note`.
export async function fetchImage(ticket, kind, query) {
  const reply = await ask(`case/${ticket}/${kind}?${new URLSearchParams({ ...query, webgl })}`);
  if (reply.headers.get("content-type") === "application/json") return reply.json();
  return Object.assign(await reply.arrayBuffer(), JSON.parse(reply.headers.get("x-about")));
}

export function fetchScan(ticket, of = "") {
  const key = `${ticket} ${of}`;
  if (!scans.has(key)) {
    scans.set(key, fetchImage(ticket, "scan", { of }));
    scans.get(key).catch(() => scans.delete(key));
    if (scans.size > SCANS_KEPT) scans.delete(scans.keys().next().value);
  }
  return scans.get(key);
}
