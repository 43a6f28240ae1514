// The load generator of `cargo xtask bench`. It takes one JSON argument and prints one JSON object.

import { readFileSync } from "node:fs";

import { Client } from "./client.mjs";

/**
 * With no `cycles` each session is left with its one request waiting, and with `detach` its socket
 * is closed too.
 * @type {import("./client.mjs").Target & { pid: number, sessions: number, cycles?: number, detach?: boolean }}
 */
const plan = JSON.parse(process.argv[2]);
const QUESTIONS_PER_PROMPT = 250;
const OPENING_AT_ONCE = 16;
const MICROSECONDS_PER_TICK = 10_000;

/** @returns {number} The server's user and system time over all its threads, in microseconds. */
function cpuTime() {
  const fields = readFileSync(`/proc/${plan.pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) * MICROSECONDS_PER_TICK;
}

/** @returns {number} */
function residentMib() {
  const status = readFileSync(`/proc/${plan.pid}/status`, "utf8");
  return Number(/VmRSS:\s+(\d+)/.exec(status)?.[1]) / 1024;
}

/** @returns {Promise<Client[]>} */
async function openAll() {
  /** @type {Client[]} */
  const clients = [];
  let opened = 0;
  const open = async () => {
    while (opened++ < plan.sessions) {
      const client = await Client.open(plan, plan.cycles ? QUESTIONS_PER_PROMPT : 1);
      if (plan.detach) client.socket.close();
      else clients.push(client);
    }
  };
  await Promise.all(Array.from({ length: OPENING_AT_ONCE }, open));
  return clients;
}

/**
 * @param {Client[]} clients
 * @param {number} cycles
 * @returns {Promise<Record<string, number>>}
 */
async function measure(clients, cycles) {
  /** @param {number} count */
  const run = async (count) => (await Promise.all(clients.map((it) => it.cycles(count)))).flat();
  await run(Math.ceil(cycles / 5));
  const [cpuBefore, residentBefore] = [cpuTime(), residentMib()];
  const times = Float64Array.from(await run(cycles)).toSorted();
  return {
    cpuUs: (cpuTime() - cpuBefore) / times.length,
    medianUs: times[times.length >> 1] * 1000,
    growthMib: residentMib() - residentBefore,
  };
}

const clients = await openAll();
const figures = plan.cycles ? await measure(clients, plan.cycles) : {};
process.stdout.write(JSON.stringify({ ...figures, residentMib: residentMib() }), () => process.exit(0));
