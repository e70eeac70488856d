import { spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const attempts = new Map();
const started = [];
const held = [];
let [running, peak, aborts] = [0, 0, 0];

const actions = {
  echo: (...args) => args,
  types: (...args) => args.map((it) => typeof it),
  keys: (object) => [Object.keys(object), Object.getPrototypeOf(object) === Object.prototype],
  odd: () => ({ map: new Map([['a', 2n ** 64n]]), set: new Set([1]), nan: NaN, date: new Date(0) }),
  nothing: () => undefined,
  unawaited: () => ({ body: Promise.resolve(1) }),
  note: (file) => appendFileSync(file, '.'),
  pid: () => process.pid,
  report: () => ({ started, peak, aborts }),
  async wait(ms, value) {
    started.push(value);
    peak = Math.max(peak, ++running);
    await sleep(ms);
    running--;
    return value;
  },
  flaky(failures) {
    attempts.set(failures, [...(attempts.get(failures) ?? []), performance.now()]);
    if (attempts.get(failures).length <= failures) throw new Error('fetch failed', { cause: new Error('refused') });
    return attempts.get(failures);
  },
  fail(text) {
    console.log(text);
    throw new Error(text);
  },
  heed() {
    return sleep(1e6, null, { signal: this.signal }).finally(() => aborts++);
  },
  ignore(file) {
    appendFileSync(file, `${process.pid}\n`);
    return new Promise((resolve) => held.push(resolve));
  },
  spin(file) {
    if (file) appendFileSync(file, `${process.pid} ${spawn('sleep', ['1000']).pid}\n`);
    for (;;);
  },
  exit: () => process.exit(3),
  throwOutside: () => new Promise(() => setTimeout(() => JSON.parse('{'))),
  throwLater: () => void setTimeout(() => JSON.parse('{'), 20),
};

export default async function (action, ...args) {
  return actions[action].apply(this, args);
}
