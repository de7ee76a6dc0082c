// usage: node scenes.js SCENE [MILLISECONDS]. Creates ./ready, and repeats the scene for that long.
"use strict";

const fs = require("fs");
const vm = require("vm");
const { Worker, isMainThread, workerData } = require("worker_threads");

const DEPTH = 2000;

function spin(rounds) {
  let total = 0;
  for (let i = 0; i < rounds; i++) total = (total * 31 + i) | 0; // line of spin
  return total;
}

function descend(left, bottom) {
  return (left > 1 ? descend(left - 1, bottom) : bottom()) + 1;
}

function work() {
  for (let i = 0; i < 100; i++) spin(30000);
  return 0;
}

function collect() {
  for (let i = 0; i < 3; i++) globalThis.gc();
  return work();
}

function middle() {
  return spin(2000) + 1; // line of middle
}

function outer() {
  let total = 0;
  for (let i = 0; i < 50; i++) {
    total += middle(); // line of outer
  }
  return total;
}

function compare(a, b) {
  return a - b + (spin(20000) & 0);
}

// Defines a function of that name in a script of its own.
function define(name, filename, before = "") {
  const source = `${before}(function ${name}(spin) { return spin(200000) + 1; })`;
  return vm.runInThisContext(source, { filename });
}

// (import "" "f" (func)) (func (export "run") call 0)
const WASM = "0061736d0100000001040160000002060100016600000302010007070103" + "72756e00010a0601040010000b";

const scenes = {
  deep: () => () => descend(DEPTH, work),
  collected: () => () => descend(DEPTH, collect),
  // As deep, through 50 functions in five scripts.
  varied() {
    const link = "(left, links) => (left ? links[left % 50](left - 1, links) : links.work()) + 1,";
    const links = [1, 2, 3, 4, 5].flatMap((id) => vm.runInThisContext(`[${link.repeat(10)}]`, `/${id}.js`));
    links.work = work;
    return () => links[0](DEPTH - 1, links);
  },
  calls: () => outer,
  mixed() {
    const module = new WebAssembly.Module(Buffer.from(WASM, "hex"));
    const imported = () => void spin(300000);
    const { run } = new WebAssembly.Instance(module, { "": { f: imported } }).exports;
    const text = "ab".repeat(150);
    const zeros = fs.openSync("/dev/zero");
    const buffer = Buffer.alloc(1 << 22);
    const parts = [
      function sorts() {
        [5, 3, 8, 1, 9, 2, 7].sort(compare);
      },
      function matches() {
        /(a|b)+c\d/.test(text);
      },
      function reads() {
        fs.readSync(zeros, buffer);
      },
      function crosses() {
        run();
      },
    ];
    return () => parts.forEach((part) => part());
  },
  strings() {
    const tail = String(process.pid).slice(0, 0);
    const functions = [
      define("窯𠮷", "/två/窯.js", "// 窯\r\n\u2028\n  "),
      define("joined", "/a/concatenated/" + "path/of/a/script.js".concat(tail)),
      define("sliced", `${tail}cut off/a/sliced/path/of/a/script.js`.slice(7)),
      define("n".repeat(100000), "/long.js"),
      define("far", "/far.js", "\n".repeat(999999) + " ".repeat(20000000)),
    ];
    return () => functions.forEach((each) => each(spin));
  },
  // Each function has a number in its name and in its path, and soon dies.
  churn() {
    let count = 1000000;
    return () => {
      const each = define(`f${++count}`, `/churn/${count}.js`);
      for (let i = 0; i < 10; i++) each(spin);
      globalThis.gc();
    };
  },
  // The scripts of the two threads differ in nothing but their names.
  workers() {
    for (const name of ["alpha", "omega"]) new Worker(__filename, { workerData: name });
  },
  sleeps() {
    const cell = new Int32Array(new SharedArrayBuffer(4));
    return function naps() {
      Atomics.wait(cell, 0, 0, 20);
    };
  },
};

function repeat(action, milliseconds) {
  const end = Date.now() + milliseconds;
  while (action && Date.now() < end) action();
}

if (isMainThread) {
  const action = scenes[process.argv[2]]();
  action?.();
  fs.writeFileSync("ready", "");
  repeat(action, Number(process.argv[3] ?? Infinity));
} else {
  const own = define(workerData, `/${workerData}.js`);
  repeat(() => own(spin), Infinity);
}
