// Calls so small that most samples fall where a frame is built or dropped. None calls itself.
const fs = require("node:fs");

function leaf(x) {
  return x + 1;
}

function one(x) {
  return leaf(x) + 1;
}

function two(x) {
  return Math.max(x, 2) + leaf(x, 1, 2, 3);
}

const callees = [one, two];

function round(i) {
  return callees[i % 2](i & 255);
}

function main() {
  let sum = 0;
  for (let i = 0; i < 1000; i++) sum += round(i);
  return sum;
}

for (let i = 0; i < 300; i++) main();
fs.writeFileSync("ready", "");
for (;;) main();
