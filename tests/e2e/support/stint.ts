// The real binary, on a config of its own in a temporary directory.
import assert from 'node:assert/strict';
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { stringify } from 'yaml';

import { capture } from '../../../scripts/process.ts';
import { call, load, open, type CallOptions } from './client.ts';
import { Clock } from './clock.ts';
import { assertDocumented } from './openapi.ts';
import { connect, head } from './raw.ts';
import { defer, PATIENCE_MS, ROOT, temporaryDirectory, waitFor, within } from './test.ts';
import { startUpstream } from './upstream.ts';

export const BINARY = process.env.STINT_BINARY ?? join(ROOT, 'build/stint');
export const ADMIN_TOKEN = 'admin-token-for-the-tests';
const SANITIZER_REPORT = /Sanitizer|runtime error:/;
const DEFAULTS = {
  listen: '127.0.0.1:0',
  control: '127.0.0.1:0',
  data_dir: './data',
  admin_token: ADMIN_TOKEN,
  workers: 2,
};

/** An object is laid over DEFAULTS, where `undefined` removes a key. Text is used as it is. */
export type Config = Record<string, unknown> | string;

export interface StintOptions {
  env?: Record<string, string>;
  /** Starts the wall clock at this time; `stint.clock` moves it. */
  time?: string;
  /** A command that execs the binary, such as ['prlimit', '--nofile=64']. */
  wrapper?: string[];
  /** False for a test that damages the books, which otherwise must agree when it ends. */
  verify?: boolean;
}

/** Runs a command of the binary to its end. */
export async function runStint(args: string[], options: StintOptions & { cwd?: string } = {}) {
  const [command, ...rest] = [...(options.wrapper ?? []), BINARY, ...args];
  const env = { ...process.env, ...options.env };
  const settings = { cwd: options.cwd, env, timeout: PATIENCE_MS, killSignal: 'SIGKILL' } as const;
  const result = await capture(command, rest, settings);
  assert.doesNotMatch(result.stderr, SANITIZER_REPORT, result.stderr);
  assert.notEqual(result.code, null, `stint ${args.join(' ')} crashed or hung\n${result.stderr}`);
  return result;
}

export class Stint {
  readonly directory = temporaryDirectory();
  readonly configFile = join(this.directory, 'stint.yaml');
  readonly dataDirectory = join(this.directory, 'data');
  readonly clock: Clock;
  readonly options: StintOptions;
  /** The proxy's origin and the control port's. Both change with a restart. */
  url = '';
  controlUrl = '';
  /** What the latest process has written to standard error, as text and as events. */
  stderr = '';
  logs: any[] = [];
  process: ChildProcess;
  #exited: Promise<unknown[]> | undefined;

  /** Writes the config, and starts nothing. */
  constructor(config: Config, options: StintOptions = {}) {
    if (options.time) this.clock = new Clock(options.time);
    this.options = { ...options, env: { ...this.clock?.env, ...options.env } };
    this.configure(config);
    defer(() => this.#finish(), 'stint');
  }

  configure(config: Config) {
    const options = { aliasDuplicateObjects: false, lineWidth: 0 };
    const text =
      typeof config === 'string' ? config : stringify({ ...DEFAULTS, ...config }, options);
    writeFileSync(this.configFile, text);
  }

  /** Resolves with the `ready` event. */
  async start() {
    const serve = [BINARY, 'serve', '-c', this.configFile];
    // Should this process be killed, the kernel ends Stint too.
    const args = ['--pdeathsig', 'KILL', ...(this.options.wrapper ?? []), ...serve];
    const env = { ...process.env, ...this.options.env };
    const child = spawn('setpriv', args, { env, stdio: ['ignore', 'inherit', 'pipe'] });
    Object.assign(this, { process: child, stderr: '', logs: [] });
    this.#exited = once(child, 'close');
    createInterface(child.stderr).on('line', (line) => {
      this.stderr += `${line}\n`;
      if (line.startsWith('{')) this.logs.push(JSON.parse(line));
    });
    const ready = await this.waitForLog('ready');
    this.url = `http://${ready.listen}`;
    this.controlUrl = `http://${ready.control}`;
    return ready;
  }

  /** The first log line, from number `from` on, with one of these events. */
  waitForLog(events: string | string[], from = 0) {
    return waitFor(() => {
      const found = this.logs.slice(from).find(({ event }) => [events].flat().includes(event));
      assert.ok(found || !this.process.stderr?.closed, `Stint ended before "${events}"`);
      return found;
    }, `the log event "${events}"`);
  }

  /** Resolves with the `reloaded` or `reload_failed` event. */
  tryReload(config?: Config) {
    if (config) this.configure(config);
    this.process.kill('SIGHUP');
    return this.waitForLog(['reloaded', 'reload_failed'], this.logs.length);
  }

  async reload(config?: Config) {
    const outcome = await this.tryReload(config);
    assert.equal(outcome.event, 'reloaded', outcome.message);
  }

  async #end(signal: NodeJS.Signals, expected: unknown[]) {
    const exited = this.#exited;
    if (!exited) return;
    this.#exited = undefined;
    this.process.kill(signal);
    const outcome = await within(PATIENCE_MS, 'Stint to exit', exited).catch(String);
    this.process.kill('SIGKILL');
    this.clock?.forget(this.process.pid);
    const account = `Stint ended with ${JSON.stringify(outcome)}\n${this.stderr.slice(-12_000)}`;
    assert.deepEqual(outcome, expected, account);
    assert.doesNotMatch(this.stderr, SANITIZER_REPORT, account);
  }

  /** SIGTERM, after which Stint must exit cleanly. */
  stop() {
    return this.#end('SIGTERM', [0, null]);
  }

  kill() {
    return this.#end('SIGKILL', [null, 'SIGKILL']);
  }

  /** Stops Stint if it is running, and starts it on the same data. */
  async restart(config?: Config) {
    await this.stop();
    if (config) this.configure(config);
    await this.start();
  }

  async #finish() {
    await this.stop();
    if (this.url && this.options.verify !== false) await this.verify();
  }

  /** Runs a command on this config: run('usage', '--json'). */
  run(...args: string[]) {
    return runStint([...args, '-c', this.configFile], this.options);
  }

  /** Asserts that the books agree, and returns the figures. */
  async verify() {
    const { code, stdout, stderr } = await this.run('verify', '--json');
    assert.equal(code, 0, `stint verify: ${stdout}${stderr}`);
    return JSON.parse(stdout);
  }

  call(path = '/', options: CallOptions = {}) {
    return call(this.url, path, options);
  }

  open(path = '/', options: CallOptions = {}) {
    return open(this.url, path, options);
  }

  connect() {
    return connect(this.url);
  }

  /** The statuses of the same call, made `count` times in turn. */
  async statuses(count: number, path = '/', options: CallOptions = {}) {
    const statuses: number[] = [];
    while (statuses.length < count) statuses.push((await this.call(path, options)).status);
    return statuses;
  }

  /** The same call, made many times at once and counted by status. */
  load(calls: number, path = '/', options: CallOptions & { connections?: number } = {}) {
    const send = (_, agent) => this.call(path, { ...options, agent });
    return load({ calls, connections: options.connections, send });
  }

  /** A call to the control port, with the admin token unless `key` says otherwise. */
  async control(path: string, options: CallOptions = {}) {
    const answer = await call(this.controlUrl, path, { key: ADMIN_TOKEN, ...options });
    assertDocumented(path, options, answer);
    return answer;
  }

  /** The JSON of a call to the control port that must succeed. */
  async admin(path: string, options: CallOptions = {}) {
    const answer = await this.control(path, options);
    assert.ok(answer.status < 300, `${path}: ${answer.status} ${answer.text}`);
    return answer.body.length ? answer.json : undefined;
  }

  usage(query: Record<string, string> = {}) {
    return this.admin(`/v1/usage?${new URLSearchParams(query)}`);
  }

  /** The live figures of one of a tenant's limits. */
  async limit(tenant: string, name: string) {
    const { limits } = await this.admin(`/v1/tenants/${encodeURIComponent(tenant)}/limits`);
    return limits.find((limit) => limit.name === name);
  }

  /** `figure` is a line of /proc/PID/status. */
  residentBytes(figure = 'VmRSS') {
    const status = readFileSync(`/proc/${this.process.pid}/status`, 'utf8');
    return Number(new RegExp(`${figure}:\\s*(\\d+)`).exec(status)?.[1]) * 1024;
  }
}

export async function startStint(config: Config, options: StintOptions = {}) {
  const stint = new Stint(config, options);
  await stint.start();
  return stint;
}

export const KEY = 'acme-secret-key';

/** The usual config: every path goes to `url`, and the tenant acme has KEY and these limits. */
export function gateway(url: string, limits = {}, tenant = {}) {
  return {
    upstreams: { app: { url } },
    routes: [{ name: 'api', match: '/*', upstream: 'app' }],
    tenants: { acme: { limits, keys: { main: { secret: KEY } }, ...tenant } },
  };
}

/** A recording upstream, and Stint before it on the usual config with `config` laid over it. */
export async function startGateway(limits = {}, config = {}, options: StintOptions = {}) {
  const upstream = await startUpstream();
  const stint = await startStint({ ...gateway(upstream.url, limits), ...config }, options);
  return { stint, upstream };
}

/** keyed('ann') is a tenant with the key ann, whose secret is secretOf('ann'). */
export const secretOf = (name: string) => `${name}-secret-key`;
export const keyed = (name: string, key = {}) => ({
  keys: { [name]: { secret: secretOf(name), ...key } },
});

/** Call options that carry a key: by() for KEY, or by('ann'). */
export const by = (name = 'acme', options: CallOptions = {}) => ({
  key: secretOf(name),
  ...options,
});

/** The head of a raw request that carries KEY: request('POST /path', 'Content-Length: 2'). */
export const request = (line: string, ...headers: string[]) =>
  head(`${line} HTTP/1.1`, 'Host: stint.test', `X-API-Key: ${KEY}`, ...headers);
