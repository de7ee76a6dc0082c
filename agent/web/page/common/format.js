// Numbers and times for people. Times are seconds since 1970, shown in the browser's zone.

/** @param {number} count */
export function formatCount(count) {
	return count.toLocaleString("en-US");
}

/** @param {number} share from 0 to 1 */
export function formatShare(share) {
	return `${(100 * share).toFixed(1)}%`;
}

/** @param {number} bytes */
export function formatSize(bytes) {
	const units = ["B", "KiB", "MiB", "GiB", "TiB"];
	const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);

	return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/**
 * A profile's total, with time as time.
 * @param {number} value
 * @param {string} unit
 */
export function formatAmount(value, unit) {
	const perSecond = new Map([["nanoseconds", 1e9], ["microseconds", 1e6]]).get(unit);

	if (!perSecond) return unit === "samples" ? formatCount(value) : `${formatCount(value)} ${unit}`;

	const seconds = value / perSecond;
	if (seconds >= 3600) return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
	if (seconds >= 120) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
	return seconds < 1 ? `${(1000 * seconds).toFixed(1)} ms` : `${seconds.toFixed(2)} s`;
}

/**
 * @param {number} time
 * @param {boolean} withSeconds
 */
export function formatClock(time, withSeconds) {
	return new Date(Math.round(time) * 1000).toLocaleTimeString("en-GB", { timeStyle: withSeconds ? "medium" : "short" });
}

/** @param {number} time */
export function formatDay(time) {
	return new Date(time * 1000).toLocaleDateString("en-GB", { day: "numeric", month: "short" });
}

/** @param {{from: number, to: number}} range */
export function formatRange({ from, to }) {
	const withSeconds = Math.round(from) % 60 !== 0 || Math.round(to) % 60 !== 0;
	const lastDay = formatDay(to) === formatDay(from) ? "" : `${formatDay(to)} `;

	return `${formatDay(from)} ${formatClock(from, withSeconds)} – ${lastDay}${formatClock(to, withSeconds)}`;
}

/** @param {number} time */
export function formatZone(time) {
	return new Date(time * 1000).toLocaleTimeString("en-GB", { timeZoneName: "short" }).replace(/^\S+ /, "");
}

/** @param {string} iso */
export function formatDate(iso) {
	return new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
}
