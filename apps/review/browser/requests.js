// Asking the app's server, in routes.py.

const SCANS_KEPT = 6;
const NEWLINE = 10;
const scans = new Map();

export async function ask(path, options) {
  const reply = await fetch(path, options).catch(() => null);
  if (reply?.ok && !reply.redirected) return reply;
  const explained = reply?.headers.get("content-type")?.startsWith("text/plain");
  throw new Error(explained ? await reply.text() : "The app doesn't answer, or you are logged out.");
}

// The reply is a line of JSON, and then a byte for each voxel.
export async function fetchVoxels(ticket, kind, query) {
  const reply = await ask(`case/${ticket}/${kind}?${new URLSearchParams(query)}`);
  const bytes = new Uint8Array(await reply.arrayBuffer());
  const end = bytes.indexOf(NEWLINE);
  return { ...JSON.parse(new TextDecoder().decode(bytes.subarray(0, end))), voxels: bytes.subarray(end + 1) };
}

export function fetchScan(ticket, of = "") {
  const key = `${ticket} ${of}`;
  if (!scans.has(key)) {
    scans.set(key, fetchVoxels(ticket, "scan", { of }));
    scans.get(key).catch(() => scans.delete(key));
    if (scans.size > SCANS_KEPT) scans.delete(scans.keys().next().value);
  }
  return scans.get(key);
}
