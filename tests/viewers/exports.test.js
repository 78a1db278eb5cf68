// The real viewers read the exports, and arrive at the totals of the table.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { findProgram, FOLDER, KNOWN, launch, lockscope, open, report } from "./support.js";

const SPEEDSCOPE = new URL("node_modules/speedscope/dist/release/index.html", import.meta.url);
const TOTALS = { wait: "wait_total_ns", hold: "hold_total_ns", holder: "wait_total_ns" };

const browser = await launch();
after(() => browser.close());

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const exported = (name, format, ...args) =>
	lockscope(name, ["export", "--format", format, ...args]);

/** A viewer must have nothing to complain of. */
function run(program, ...args) {
	const env = { PATH: process.env.PATH, HOME: FOLDER, GOTOOLCHAIN: "local" };
	const { status, stdout, stderr } = spawnSync(program, args, {
		encoding: "utf8",
		env,
		cwd: FOLDER,
	});
	assert.deepEqual([status, stderr], [0, ""]);
	return stdout;
}

function pprofTotal(file, ...flags) {
	return Number(
		/ of (\d+)(ns)? total/.exec(
			run(findProgram("GO", "go"), "tool", "pprof", "-top", ...flags, file),
		)[1],
	);
}

function flamegraphTotal(file) {
	const svg = run(
		"perl",
		findProgram("FLAMEGRAPH", "flamegraph.pl", "/usr/share/perl5/Devel/NYTProf"),
		file,
	);
	return Number(/\ball \(([\d,]+) samples/.exec(svg)[1].replaceAll(",", ""));
}

/** What speedscope made of a file: it loads it as its own command line does, and saves it again. */
async function speedscopeProfiles(file) {
	const loader = path.join(FOLDER, "loader.js");
	const args = [path.basename(file), fs.readFileSync(file, "base64")];
	fs.writeFileSync(loader, `speedscope.loadFileFromBase64(...${JSON.stringify(args)})`);
	const { page, complaints } = await open(browser, `${SPEEDSCOPE}#localProfilePath=${loader}`);
	await page.getByText("Left Heavy").waitFor();
	const [download] = await Promise.all([
		page.waitForEvent("download"),
		page.getByText("Export").click(),
	]);
	const { profiles } = JSON.parse(fs.readFileSync(await download.path()));
	await page.close();
	assert.deepEqual(
		complaints.filter((line) => !/WebGL|GL Driver/.test(line)),
		[],
	);
	return profiles;
}

/** The time for which any frame was open. */
function busyTime({ events }) {
	let depth = 0;
	return sum(
		events.map(({ type, at }) => (type === "O" ? (depth++ ? 0 : -at) : --depth ? 0 : at)),
	);
}

for (const recording of [KNOWN, "hostile.data"]) {
	const { total } = report(recording);
	const name = path.basename(recording);

	for (const [of, key] of Object.entries(TOTALS)) {
		test(`go tool pprof reads --of ${of} of ${name}`, () => {
			const file = exported("profile.pb.gz", "pprof", recording, "--of", of);
			assert.equal(pprofTotal(file, "-unit=ns"), total[key]);
			if (of !== "holder")
				assert.equal(
					pprofTotal(file, "-sample_index=contentions"),
					total[of === "wait" ? "contended" : "holds"],
				);
		});
		test(`flamegraph.pl reads --of ${of} of ${name}`, () => {
			assert.equal(
				flamegraphTotal(exported("stacks.txt", "folded", recording, "--of", of)),
				total[key],
			);
		});
	}

	test(`speedscope reads the trace of ${name}`, async () => {
		const profiles = await speedscopeProfiles(exported("trace.json", "chrome", recording));
		const isLock = (profile) => profile.name.startsWith("Locks");
		const ns = (some) => Math.round(1000 * sum(some.map(busyTime)));
		assert.equal(ns(profiles.filter((profile) => !isLock(profile))), total.wait_total_ns);
		assert.equal(ns(profiles.filter(isLock)), total.hold_total_ns);
	});
}

for (const [name, format] of [
	["stacks.txt", "folded"],
	["profile.pb.gz", "pprof"],
])
	test(`speedscope reads ${format}`, async () => {
		const profiles = await speedscopeProfiles(exported(name, format, KNOWN));
		assert.equal(sum(profiles.map(busyTime)), report(KNOWN).total.wait_total_ns);
	});
