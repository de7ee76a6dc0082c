// usage: node kiln.js MILLISECONDS
// Spends that much CPU time in JavaScript and in V8, partly under a name that logs must escape.
"use strict";

function glaze(steps) {
  let sum = 0;
  for (let i = 0; i < steps; i++) sum += Math.sqrt(i);
  return sum;
}

const oven = {
  "mix, é\nb"(count) {
    const trays = [];
    for (let i = 0; i < count; i++) trays.push(JSON.parse(`{"tray": [${i}, "glazed"]}`));
    return trays;
  },
};

const start = process.cpuUsage();
while (process.cpuUsage(start).user < 1000 * Number(process.argv[2])) {
  for (let i = 0; i < 10; i++) glaze(1e5);
  oven["mix, é\nb"](5000);
}
