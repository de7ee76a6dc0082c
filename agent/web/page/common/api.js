// The server's HTTP API.
import { awaitServer, isFromGateway, watched } from "./connection.js";

/**
 * @typedef {{version: string, host: string, dir: string, daemon: boolean, run_root: string | null, max_upload: number}} Status
 * @typedef {{id: string, name: string, source: string, date: string, samples: number, unit: string, summary: string, warnings?: string}} Entry
 * @typedef {{id: string, name: string, state: string, seconds: number, elapsed: number, samples: number, profile?: string, error?: string, stderr?: string}} Capture
 */

export const CONNECTION_LOST = "The connection to the server was lost. Try again.";
const MOST_TRIES = 3;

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
 * @param {RequestInit} options
 * @returns {Promise<{status: number, ok: boolean, body: string} | undefined>} nothing if the connection failed
 */
async function exchange(url, options) {
	try {
		const reply = await fetch(url, options);

		return isFromGateway(reply) ? undefined : { status: reply.status, ok: reply.ok, body: await reply.text() };
	} catch {
		return undefined;
	}
}

/**
 * A request that changes nothing waits for a server that is away, so each page carries on by itself.
 * @param {string} url
 * @param {RequestInit} options
 * @returns {Promise<string>} the body
 */
export async function request(url, options = {}) {
	for (let tries = 0; tries < MOST_TRIES; ) {
		const reply = await watched(exchange(url, options));

		options.signal?.throwIfAborted();
		if (reply?.ok) return reply.body;
		if (reply) throw failureOf(reply.status, reply.body);

		const wasGone = awaitServer();
		if (options.method) break;
		if (!(await wasGone)) tries++;
	}
	throw new Error(CONNECTION_LOST);
}

/**
 * @param {string} url
 * @param {string} [method]
 * @param {object} [body]
 * @returns {Promise<unknown>}
 */
export async function requestJson(url, method, body) {
	const content = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };

	return JSON.parse(await request(url, { method, ...content }));
}

/** @type {Promise<Status> | undefined} */
let status;

export function serverStatus() {
	return (status ??= /** @type {Promise<Status>} */ (requestJson("api/status")));
}

export function listHistory() {
	return /** @type {Promise<Entry[]>} */ (requestJson("api/profiles"));
}

export function listCaptures() {
	return /** @type {Promise<Capture[]>} */ (requestJson("api/captures"));
}

/** @param {Capture} capture */
export function isUnderWay({ state }) {
	return state === "running" || state === "finishing";
}

/** @param {string} id */
export function profilePath(id) {
	return `api/profiles/${encodeURIComponent(id)}`;
}
