// Debian's own SMTP, ClickHouse and PostgreSQL servers, on loopback in temporary directories.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

import { freePort } from '../../../scripts/ports.ts';
import { setUpClickHouse, setUpPostgres } from '../../../scripts/databases.ts';
import { PYTHON } from './programs.ts';
import { defer, eventually, ROOT, temporaryDirectory } from './test.ts';
import { makeAuthority } from './tls.ts';

/** `signal` ends the program, at `stop` or when this process ends. */
export function spawnServer(command: string[], cwd: string, signal: NodeJS.Signals = 'SIGKILL') {
  const child = spawn('setpriv', ['--pdeathsig', signal.slice(3), ...command], { cwd });
  const closed = once(child, 'close');
  const server = { child, errors: '', stop: () => (child.kill(signal), closed) };
  child.stderr.on('data', (text) => (server.errors += text));
  child.stdout.resume();
  return server;
}

function launch(command: string[], cwd: string, signal?: NodeJS.Signals) {
  const server = spawnServer(command, cwd, signal);
  defer(server.stop);
  return server;
}

const SMTP_LOGIN = { username: 'stint', password: 'smtp-password' };

/** It demands TLS and a login. `mails` are as Python's own parser reads them. */
export async function startSmtp(scheme: 'smtp' | 'smtps') {
  const { caFile, issue } = makeAuthority();
  const { certFile, keyFile } = issue('IP:127.0.0.1');
  const script = join(ROOT, 'tests/e2e/support/smtp.py');
  const server = launch([PYTHON, script, scheme, certFile, keyFile], ROOT);
  const mails: any[] = [];
  createInterface(server.child.stdout).on('line', (line) => mails.push(JSON.parse(line)));
  await eventually(() => assert.ok(mails.length, server.errors));
  const url = `${scheme}://127.0.0.1:${mails.shift().port}`;
  return { mails, smtp: { url, from: 'stint@example.test', ca_file: caFile, ...SMTP_LOGIN } };
}

async function startDatabase(
  setUp: typeof setUpPostgres | typeof setUpClickHouse,
  signal: NodeJS.Signals,
) {
  const directory = temporaryDirectory();
  const { command, settings, query } = await setUp(directory, await freePort());
  let server;
  async function start() {
    server = launch(command, directory, signal);
    await eventually(() => query('SELECT 1').catch((error) => assert.fail(error + server.errors)));
  }
  await start();
  return { settings, query, start, stop: () => server.stop() };
}

export const startClickHouse = () => startDatabase(setUpClickHouse, 'SIGKILL');
export const startPostgres = () => startDatabase(setUpPostgres, 'SIGINT');
