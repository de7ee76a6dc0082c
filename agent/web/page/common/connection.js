// Whether the server answers. One notice says when it does not, and goes when it does again.
import { show } from "./dom.js";

const PATIENCE_MS = 3000;
const RETRY_MS = 1000;

/** @type {Promise<boolean> | undefined} */
let checking;

/** @param {number} ms */
export function pause(ms) {
	return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Whether a proxy says that the server is gone. Our own errors are JSON.
 * @param {Response} reply
 */
export function isFromGateway({ status, headers }) {
	return status >= 502 && status <= 504 && headers.get("Content-Type") !== "application/json";
}

async function check() {
	for (let wasGone = false; ; wasGone = true) {
		const reply = await fetch("healthz", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => undefined);
		const answers = reply !== undefined && !isFromGateway(reply);

		show("offline", !answers);
		if (answers) return wasGone;
		await pause(RETRY_MS);
	}
}

/** @returns {Promise<boolean>} once the server answers: whether it failed to at first */
export function awaitServer() {
	return (checking ??= check().finally(() => (checking = undefined)));
}

/**
 * A slow reply may be a large graph or a hung server, so meanwhile it is asked something simple.
 * @template T
 * @param {Promise<T>} reply
 */
export function watched(reply) {
	const timer = setInterval(awaitServer, PATIENCE_MS);

	return reply.finally(() => clearInterval(timer));
}
