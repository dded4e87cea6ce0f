// A running server process, and what it has cost so far.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const PATIENCE_MS = 120_000;
const TICK_NS = 1e7;

export async function until(what: string, check: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await check())) {
    if (Date.now() > deadline) throw new Error(`Waited in vain for ${what}.`);
    await sleep(50);
  }
}

/** CPU time, and peak resident memory. */
export interface Cost {
  nanoseconds: number;
  bytes: number;
}

export class Server {
  #child: ChildProcess;
  #closed: Promise<unknown>;
  #directory: string;
  #output = '';

  constructor(command: string, args: string[], directory: string) {
    const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
    this.#directory = directory;
    this.#child = spawn(command, args, { cwd: directory, env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.#closed = once(this.#child, 'close');
    for (const stream of [this.#child.stdout, this.#child.stderr])
      stream?.on('data', (text: Buffer) => (this.#output = (this.#output + text).slice(-4000)));
  }

  #requireRunning(): void {
    if (this.#child.exitCode !== null || this.#child.signalCode !== null)
      throw new Error(`${this.#child.spawnargs.join(' ')} has ended:\n${this.#output}`);
  }

  #read(file: string): string {
    this.#requireRunning();
    return readFileSync(`/proc/${this.#child.pid}/${file}`, 'utf8');
  }

  /** The fields of /proc/PID/stat after the name. */
  #status(): string[] {
    return this.#read('stat').split(') ')[1].split(' ');
  }

  listening(address: number | string): Promise<void> {
    return until(`a server on ${address}`, () => {
      this.#requireRunning();
      const socket =
        typeof address === 'number'
          ? connect(address, '127.0.0.1')
          : connect(resolve(this.#directory, address));
      return once(socket, 'connect')
        .then(Boolean, () => false)
        .finally(() => socket.destroy());
    });
  }

  /**
   * User and system time of all threads. The scheduler counts nanoseconds, but forgets a thread
   * that has ended; the process's own total remembers it, in whole ticks.
   */
  cpuNanoseconds(): number {
    const [user, system] = this.#status().slice(11, 13).map(Number);
    const living = readdirSync(`/proc/${this.#child.pid}/task`)
      .map((thread) => parseInt(this.#read(`task/${thread}/schedstat`)))
      .reduce((sum, time) => sum + time);
    return Math.max(living, (user + system) * TICK_NS);
  }

  /** The same for the processes that it has started, such as PostgreSQL's. */
  childrenCpuNanoseconds(): number {
    const [user, system] = this.#status().slice(13, 15).map(Number);
    const children = this.#read(`task/${this.#child.pid}/children`).match(/\d+/g) ?? [];
    const timeOf = (pid: string): number => {
      try {
        return parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8'));
      } catch {
        return 0; // It has just ended.
      }
    };
    return children.reduce((sum, pid) => sum + timeOf(pid), (user + system) * TICK_NS);
  }

  /** Sends SIGTERM, and returns the CPU that the process took to end, to the nearest tick. */
  stopAndMeasure(): number {
    const before = this.cpuNanoseconds();
    const deadline = Date.now() + PATIENCE_MS;
    this.#child.kill('SIGTERM');
    // Until this returns to the event loop, Node leaves the ended process and its totals in /proc.
    while (this.#status()[0] !== 'Z' && Date.now() < deadline)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    return Math.max(0, this.cpuNanoseconds() - before);
  }

  #bytes(field: string): number {
    return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(this.#read('status'))?.[1]) * 1024;
  }

  residentBytes(): number {
    return this.#bytes('VmRSS');
  }

  cost(): Cost {
    return { nanoseconds: this.cpuNanoseconds(), bytes: this.#bytes('VmHWM') };
  }

  /** The peak of its memory starts again from what it has now. */
  forgetPeak(): void {
    writeFileSync(`/proc/${this.#child.pid}/clear_refs`, '5');
  }

  /** Lately. */
  hasSaid(text: string): boolean {
    return this.#output.includes(text);
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.#child.kill(signal);
    await this.#closed;
  }
}
