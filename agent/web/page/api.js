// The server's HTTP API.

/**
 * @typedef {{version: string, host: string, dir: string, daemon: boolean, run_root: string | null, max_upload: number}} Status
 * @typedef {{id: string, name: string, source: string, date: string, samples: number, unit: string, summary: string, warnings?: string}} Entry
 */

export const UNREACHABLE = "The server does not answer. Is it still running?";

/**
 * The server's own message, or for a reply from something in between, its status.
 * @param {number} status
 * @param {string} body
 */
export function failureOf(status, body) {
	if (status === 401) return new Error("You are signed out. Reload the page to sign in.");
	try {
		return new Error(JSON.parse(body).error);
	} catch {
		return new Error(`The server answered with status ${status}.`);
	}
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function request(url, options) {
	const reply = await fetch(url, options).catch(() => {
		throw new Error(UNREACHABLE);
	});

	if (!reply.ok) throw failureOf(reply.status, await reply.text());
	return reply;
}

/**
 * @param {string} url
 * @param {string} [method]
 * @param {object} [body]
 * @returns {Promise<unknown>}
 */
export async function requestJson(url, method, body) {
	const content = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };

	return (await request(url, { method, ...content })).json();
}

/** @type {Promise<Status> | undefined} */
let status;

export function serverStatus() {
	return (status ??= /** @type {Promise<Status>} */ (requestJson("api/status")));
}

export function listHistory() {
	return /** @type {Promise<Entry[]>} */ (requestJson("api/profiles"));
}

/** @param {string} id */
export function profilePath(id) {
	return `api/profiles/${encodeURIComponent(id)}`;
}
