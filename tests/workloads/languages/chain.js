// usage: node chain.js DEPTH MILLISECONDS. Spends that much CPU time in hot, DEPTH calls down.
"use strict";

const [depth, milliseconds] = process.argv.slice(2).map(Number);

function hot() {
  let total = 0;
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < milliseconds * 1000) {
    for (let i = 0; i < 5e6; i++) total = (total * 31 + i) | 0;
  }
  return total;
}

function descend(left) {
  return (left > 1 ? descend(left - 1) : hot()) + 1;
}

function outer() {
  console.log("started");
  return descend(depth);
}

outer();
