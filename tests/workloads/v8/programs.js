// usage: node programs.js compile|serve|load [COUNT]
// Creates ./ready. Then it waits for ./go and checks COUNT programs with the TypeScript compiler, or
// serves on the port that ./ready gives. `load` sends COUNT requests there, and prints their rate.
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
    announce("");
    const timer = setInterval(() => fs.existsSync("go") && (clearInterval(timer), compile(typescript)), 20);
  },
  serve() {
    const server = http.createServer(answer);
    server.listen(0, "127.0.0.1", () => announce(String(server.address().port)));
  },
  load,
};

programs[process.argv[2]]();
