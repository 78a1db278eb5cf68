// Distributions of times in powers of two: one, or several laid over each other.

/**
 * @typedef {object} Series
 * @property {Histogram} histogram
 * @property {string} label
 * @property {string} look The class of its bars.
 */

/**
 * Bucket n begins at 2^n ns, and bucket -1 at 0.
 * @param {Histogram} histogram
 */
function firstBucket(histogram) {
	return histogram.from ? Math.round(Math.log2(histogram.from)) : -1;
}

/** @param {number} bucket */
function bucketStart(bucket) {
	return bucket < 0 ? 0 : 2 ** bucket;
}

/** @param {Histogram} histogram */
function histogramCount(histogram) {
	return histogram.counts.reduce((sum, count) => sum + count, 0);
}

/** @param {Histogram} histogram */
function histogramFigures(histogram) {
	const { p50, p99, max } = histogram;
	if (!histogram.counts.length) return "none";
	return `median ${formatTime(p50)} · p99 ${formatTime(p99)} · longest ${formatTime(max)}`;
}

/**
 * A bar's height is its share of its own series, so that sides of different sizes compare.
 * @param {Series[]} all
 * @param {number} bucket
 * @param {number} tallest
 */
function histogramColumn(all, bucket, tallest) {
	const column = box("column");
	const lines = [`${formatTime(bucketStart(bucket))} to ${formatTime(bucketStart(bucket + 1))}`];
	for (const { histogram, label, look } of all) {
		const count = histogram.counts[bucket - firstBucket(histogram)] ?? 0;
		const total = histogramCount(histogram);
		lines.push(`${label}: ${formatCount(count)} (${formatShare(count, total)})`);
		if (!count) continue;
		const bar = column.appendChild(make("i", { class: look }));
		bar.style.height = percent(count / total / tallest);
	}
	return explain(column, () => lines);
}

/**
 * @param {Series[]} all
 * @param {string} label
 */
function histogramChart(all, label) {
	const filled = all.map((series) => series.histogram).filter(({ counts }) => counts.length);
	if (!filled.length) return note("There were none.");
	const first = Math.max(-1, Math.min(...filled.map(firstBucket)) - 1);
	const end = Math.max(...filled.map((each) => firstBucket(each) + each.counts.length)) + 1;
	const tallest = Math.max(...filled.map((each) => Math.max(...each.counts) / histogramCount(each)));
	const every = Math.ceil((end - first) / 5);
	const columns = box("columns");
	const axis = box("axis");

	for (let bucket = first; bucket < end; bucket++) {
		columns.append(histogramColumn(all, bucket, tallest));
		if ((bucket - first - 1) % every) continue;
		const tick = axis.appendChild(make("span", {}, formatTime(bucketStart(bucket))));
		tick.style.left = percent((bucket - first) / (end - first));
	}
	return box("histogram", navigable(columns, label), axis);
}
