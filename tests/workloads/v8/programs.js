// usage: node programs.js compile|known|serve|load [COUNT]
// Creates ./ready. Then it waits for ./go and checks COUNT programs with the TypeScript compiler, or
// gives COUNT ms of CPU time to each of `compares` and `mixes`; or it serves on the port that ./ready
// gives. `load` sends COUNT requests there, and prints their rate.
"use strict";

const fs = require("fs");
const http = require("http");

const CONNECTIONS = 16;
const count = Number(process.argv[3]);

function announce(text) {
  fs.writeFileSync("ready.new", text);
  fs.renameSync("ready.new", "ready");
}

function compile(typescript) {
  for (let i = 0; i < count; i++) {
    const options = { allowJs: true, checkJs: true, noEmit: true, types: [] };
    typescript.getPreEmitDiagnostics(typescript.createProgram([__filename], options));
  }
}

// Nearly all of its time is in a builtin that has no frame.
function compares(texts) {
  let below = 0;
  for (let i = 0; i < 1000; i++) below += texts[i & 1] < texts[~i & 1];
  return below;
}

// It is inlined into `repeats`, which does a thousandth of the work.
function mixes(seed) {
  for (let i = 0; i < 1000; i++) seed = Math.imul(seed, 48271) ^ i;
  return seed;
}

function repeats(seed) {
  for (let i = 0; i < 1000; i++) seed = mixes(seed);
  return seed;
}

function spends(milliseconds, work, input) {
  const inputs = Array(8).fill(input);
  const start = process.cpuUsage();
  for (let used = { user: 0, system: 0 }; used.user + used.system < 1000 * milliseconds; ) {
    inputs.map(work);
    used = process.cpuUsage(start);
  }
}

function known(milliseconds) {
  const texts = ["a", "b"].map((last) => Buffer.from(last.padStart(2000, "x")).toString());
  spends(milliseconds, compares, texts);
  spends(milliseconds, repeats, 1);
}

function whenTold(action) {
  announce("");
  const timer = setInterval(() => fs.existsSync("go") && (clearInterval(timer), action()), 20);
}

function render(query) {
  const rows = [];
  for (let id = 0; id < 100; id++) rows.push({ id, name: `${query}-${id}` });
  return JSON.stringify(rows);
}

function answer(request, response) {
  if (request.url === "/quit") process.exit();
  response.setHeader("Content-Type", "application/json");
  response.end(render(new URL(request.url, "http://localhost").searchParams.get("q")));
}

async function load() {
  const port = Number(fs.readFileSync("ready", "utf8"));
  const agent = new http.Agent({ keepAlive: true });
  const get = (path) =>
    new Promise((resolve, reject) => {
      const request = http.get({ host: "127.0.0.1", port, path, agent });
      request.on("response", (response) => response.resume().on("end", resolve)).on("error", reject);
    });
  const started = performance.now();
  let left = count;
  const connection = async () => {
    while (left-- > 0) await get(`/rows?q=${left}`);
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, connection));
  console.log((1000 * count) / (performance.now() - started));
  await get("/quit").catch(() => {});
}

const programs = {
  compile() {
    const typescript = require("typescript");
    whenTold(() => compile(typescript));
  },
  known() {
    known(100);
    whenTold(() => known(count));
  },
  serve() {
    const server = http.createServer(answer);
    server.listen(0, "127.0.0.1", () => announce(String(server.address().port)));
  },
  load,
};

programs[process.argv[2]]();
