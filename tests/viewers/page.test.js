// Uses the page as a reader would. Every test also fails on a console error or a request.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { FOLDER, KNOWN, launch, lockscope, open, report, ROOT } from "./support.js";

const browser = await launch();
after(() => browser.close());

function pageTest(name, args, use, { code = 0, ...options } = {}) {
	test(name, async () => {
		const url = pathToFileURL(lockscope("page.html", [...args, "--format", "html"], code)).href;
		const { page, complaints, requests } = await open(browser, url, options);
		await use(page);
		await page.close();
		assert.deepEqual(complaints, []);
		assert.deepEqual(requests, [url]);
	});
}

const names = (page) => page.locator("#rows > tbody > tr > td.name").allTextContents();
const button = (scope, name) => scope.getByRole("button", { name, exact: true });
const width = async (element) => (await element.boundingBox()).width;
const focused = (page) => page.evaluate(() => document.activeElement.getAttribute("aria-label"));
const classes = (...args) => report(KNOWN, ...args).rows.map((row) => row.class);

pageTest("the table sorts and searches", [KNOWN], async (page) => {
	assert.deepEqual(await names(page), classes().slice(0, 12));
	await button(page, "Show more").click();
	await button(page, "hold total").click();
	assert.deepEqual(await names(page), classes("-k", "hold_total"));
	await button(page, "hold total").click();
	assert.deepEqual(await names(page), classes("-k", "hold_total").reverse());
	await page.getByLabel("Search the table").fill("RWLOCK");
	assert.deepEqual(await names(page), ["lab_reread_rwlock", "lab_rwlock"]);
});

pageTest("a row opens, and stays open through a sort", [KNOWN], async (page) => {
	await page.locator("#rows").getByText("lab_config_mutex", { exact: true }).click();
	await button(page, "contended").click();
	const details = page.locator("tr:has([aria-expanded=true]) + .details");
	assert.deepEqual(await details.locator("h3").allTextContents(), [
		"Wait times",
		"Hold times",
		"Callers",
		"Holders: who made them wait",
		"Instances",
		"Threads",
		"Worst waits",
	]);
	const [holder] = report("blame", KNOWN, "-L", "lab_config_mutex").rows;
	assert.equal(
		await details.locator(".facet").nth(1).locator("code").first().textContent(),
		holder.holder,
	);
	assert.equal(await details.locator(".histogram").count(), 2);
	await button(page, "Details of lab_config_mutex").click();
	assert.equal(await page.locator(".details").count(), 0);
});

pageTest("the flame graph zooms, searches and switches", [KNOWN], async (page) => {
	const flame = page.locator("#flame");
	const frame = button(flame, "lab_bucket_insert");
	const whole = await width(button(flame, "all"));
	const { total, rows } = report(KNOWN, "-L", "&bucket->lock");
	const share = total.wait_total_ns / report(KNOWN).total.wait_total_ns;
	assert.equal(rows.length, 1);
	assert.ok(Math.abs((await width(frame)) - whole * share) < 1);
	await frame.click();
	assert.equal(await width(frame), whole);
	assert.equal(await button(flame, "[lab_hot_spin]").count(), 0);
	await button(flame, "Reset zoom").click();
	await flame.getByLabel("Find a function").fill("bucket");
	assert.deepEqual(await flame.locator(".found").allTextContents(), [
		"lab_bucket_insert",
		"[&bucket->lock]",
	]);
	assert.ok(
		(await flame.getByRole("status").textContent()).includes(`${(100 * share).toFixed(1)}%`),
	);
	await button(flame, "Holders").click();
	assert.equal(await button(flame, "(no known holder)").count(), 1);
});

pageTest("each of the worst waits has a timeline", [KNOWN], async (page) => {
	const waits = report("intervals", KNOWN, "-E", "10", "-v").rows;
	for (const [index, wait] of waits.entries()) {
		await page.locator("#worst .waits button").nth(index).dispatchEvent("click");
		const lanes = await page.locator("#worst .timeline .label").allTextContents();
		assert.equal(lanes[0], `${wait.comm} (${wait.tid})`);
		assert.ok(lanes.includes(`${wait.holder_comm} (${wait.holder_tid})`));
	}
	assert.equal(await page.locator("#time .columns").count(), 7);
});

pageTest("the keyboard is enough", [KNOWN], async (page) => {
	await button(page, "hold max").focus();
	await page.keyboard.press("Tab");
	await page.keyboard.press("Enter");
	assert.equal(await page.locator(".details").count(), 1);
	for (const key of ["Tab", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
	assert.match(await page.locator("#tooltip.shown").textContent(), / to .*waits: \d+/);

	await page.getByLabel("Find a function").focus();
	await page.keyboard.press("Tab");
	for (let depth = 0; depth < 20 && (await focused(page)) !== "lab_bucket_insert"; depth++)
		await page.keyboard.press("ArrowDown");
	await page.keyboard.press("Enter");
	assert.equal(await focused(page), "lab_bucket_insert");
	assert.ok(await button(page, "Reset zoom").isVisible());
	await page.keyboard.press("Escape");
	assert.ok(await button(page, "Reset zoom").isHidden());
});

pageTest(
	"a narrow, dark window needs no scrolling sideways",
	[KNOWN],
	async (page) => {
		const background = () =>
			page.evaluate(() => getComputedStyle(document.body).backgroundColor);
		await page.locator(".opener").first().click();
		assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
		assert.ok((await width(page.locator(".panels"))) < 360);
		assert.equal(await background(), "rgb(16, 19, 24)");
		await button(page, "Light").click();
		assert.equal(await background(), "rgb(246, 247, 249)");
	},
	{ viewport: { width: 360, height: 740 }, colorScheme: "dark" },
);

pageTest(
	"the table reads without scripts",
	[KNOWN],
	async (page) => {
		assert.deepEqual(await names(page), classes());
		assert.ok(await page.locator("#rows > tbody > tr").last().isVisible());
	},
	{ javaScriptEnabled: false },
);

pageTest("names stay text", ["hostile.data"], async (page) => {
	const [{ class: name }] = report("hostile.data").rows;
	await page.locator(".opener").click();
	await page.locator("#flame .lock").hover();
	for (const part of [".details", "#time", "#flame", "#worst", "#tooltip"])
		assert.ok((await page.locator(part).textContent()).includes(name), part);
	assert.equal(await page.locator("img").count(), 0);
});

pageTest("what is missing or left out is said", ["crowded.data"], async (page) => {
	assert.match(await page.locator("#footnotes").textContent(), /2,000 more rows/);
	await button(page, "wait total").click();
	await button(page, "wait total").click();
	await page.locator(".opener").first().click();
	assert.match(
		await page.locator(".details").textContent(),
		/needs hold times.*perf record.*first rows only/,
	);
	await button(page, "Holders").click();
	assert.match(
		await page.locator("#flame").textContent(),
		/needs the holders.*contended_release/,
	);
});

pageTest(
	"lost events are in plain sight",
	[path.join(ROOT, "testdata/containers/lost.data.zst")],
	async (page) => {
		assert.match(await page.locator("#quality").textContent(), /^Events were lost/);
		assert.ok((await page.locator("#quality").boundingBox()).y < 400);
	},
);

pageTest(
	"a diff lays before over after",
	["diff", "hostile.data", KNOWN, "--fail-on", "wait_total>+20%"],
	async (page) => {
		assert.match(await page.locator("#gate").textContent(), /^The gate failed/);
		assert.match(
			await page.locator(".cards .card").first().textContent(),
			/^&bucket->lock.new/,
		);
		await page.locator("#rows .total .opener").first().click();
		for (const side of [".outline", ".wait"])
			assert.ok(await page.locator(`.details .column ${side}`).count());
	},
	{ code: 1 },
);

fs.writeFileSync(
	path.join(FOLDER, "budget"),
	"class=lab_rwsem wait_max < 5ms\ntotal contended < 5000\n",
);
pageTest(
	"a check marks the budget",
	["check", "--budget", "budget", KNOWN],
	async (page) => {
		assert.deepEqual(await page.locator("#rows .badge").allTextContents(), ["✕fail", "✓pass"]);
		assert.equal(await page.locator(".cards .card").first().locator(".limit").count(), 1);
	},
	{ code: 1 },
);

for (const args of [
	["blame"],
	["hist"],
	["info"],
	["intervals", "-v"],
	["order"],
	["report", KNOWN],
])
	pageTest(`${args[0]} makes a page`, [...args, KNOWN], async (page) => {
		await page.locator("#rows th button").last().click();
		await page.locator("#rows > tbody > tr").first().click();
		assert.equal(await page.locator("#rows th[aria-sort]").count(), 1);
	});
