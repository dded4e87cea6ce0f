// ./dev test: builds what the chosen tests need, runs them, and counts the results.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { run } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect, parseArgs } from 'node:util';

import { setUpPostgres } from './databases.ts';
import { freePort } from './ports.ts';
import { build, capture, inParallel } from './process.ts';

const UNIT_TIMEOUT_MS = 300_000;
const FILE_TIMEOUT_MS = 1_800_000;
const SLOW_MS = 3000;
const SLOWEST_SHOWN = 10;
/** The unit tests that run against PostgreSQL too. */
const ON_BOTH_STORES = /^(store_sql|outbox|ledger_(model|ranking|recovery|report|verify))_test$/;

interface Selection {
  programs: string[];
  files: string[];
  /** Parts of test names, by the file that has them. A file that is absent here runs whole. */
  names: Map<string, string[]>;
}

const counts = { passed: 0, failed: 0, skipped: 0 };
const failures: string[] = [];
const durations: { name: string; ms: number }[] = [];

function fail(name: string, detail: string): void {
  counts.failed++;
  failures.push(name);
  console.log(`FAIL ${name}\n${detail.replace(/^/gm, '     ')}`);
}

async function timed<Result>(name: string, work: Promise<Result>): Promise<Result> {
  const start = performance.now();
  const result = await work;
  durations.push({ name, ms: performance.now() - start });
  return result;
}

function slowestFiles(): string {
  const slowest = durations.sort((a, b) => b.ms - a.ms).slice(0, SLOWEST_SHOWN);
  return slowest.map(({ name, ms }) => `${name} ${Math.round(ms / 1000)} s`).join(', ');
}

function filesIn(directory: string, ending: string): string[] {
  return readdirSync(directory)
    .filter((name) => name.endsWith(ending))
    .map((name) => `${directory}/${name}`);
}

/** A filter is part of a test file's path or, failing that, of an end-to-end test's name. */
function select(filters: string[]): Selection {
  const units = filesIn('tests/unit', '_test.c');
  const files = filesIn('tests/e2e', '.test.ts');
  const chosen = new Set(filters.length ? [] : [...units, ...files]);
  const names = new Map<string, string[]>();
  for (const filter of filters) {
    const byPath = [...units, ...files].filter((path) => path.includes(filter));
    const byName = files.filter((path) => readFileSync(path, 'utf8').includes(filter));
    if (!byPath.length && !byName.length) fail(filter, 'No test matches this filter.');
    if (byPath.length) byPath.forEach((path) => chosen.add(path));
    else byName.forEach((path) => names.set(path, [...(names.get(path) ?? []), filter]));
  }
  chosen.forEach((path) => names.delete(path));
  return {
    programs: units.filter((path) => chosen.has(path)).map((path) => basename(path, '.c')),
    files: files.filter((path) => chosen.has(path) || names.has(path)),
    names,
  };
}

async function runProgram(path: string, postgres?: string): Promise<void> {
  const name = basename(path) + (postgres ? ' on PostgreSQL' : '');
  const env = { ...process.env, STINT_TEST_POSTGRES: postgres };
  const finished = capture(path, [], { timeout: UNIT_TIMEOUT_MS, env });
  const { code, stdout, stderr } = await timed(name, finished);
  const passed = stdout.match(/^\[ +OK \]/gm)?.length ?? 0;
  counts.passed += passed;
  if (code === 0 && passed > 0) console.log(`ok   ${name}: ${passed} tests`);
  else fail(name, stdout.replace(/^\[ RUN +\].*\n\[ +OK \].*\n/gm, '') + stderr);
}

async function runOnPostgres(paths: string[]): Promise<void> {
  const place = mkdtempSync(join(tmpdir(), 'stint-test-'));
  const { command, settings, query } = await setUpPostgres(place, await freePort());
  const server = spawn('setpriv', ['--pdeathsig', 'INT', ...command, '-F'], {
    cwd: place,
    stdio: 'ignore',
  });
  const closed = once(server, 'close');
  while (server.exitCode === null && !(await query('SELECT 1').catch(() => ''))) await sleep(50);
  await inParallel(paths, (path) => runProgram(path, settings.postgres));
  server.kill('SIGINT');
  await closed;
  rmSync(place, { recursive: true });
}

async function runFile(path: string, names?: string[]): Promise<void> {
  const theme = basename(path, '.test.ts');
  const testNamePatterns = names?.map((name) => name.replace(/[^\w ]/g, '.'));
  const events = run({ files: [path], timeout: FILE_TIMEOUT_MS, testNamePatterns });
  const print = ({ message }: { message: string }): boolean => process.stdout.write(message);
  events.on('test:stdout', print).on('test:stderr', print);
  events.on('test:fail', ({ name, details: { error } }) => {
    fail(`${theme}: ${name}`, inspect(error.cause ?? error, { depth: 4 }));
  });
  events.on('test:pass', ({ name, skip, details: { duration_ms } }) => {
    if (skip && names) return;
    counts[skip ? 'skipped' : 'passed']++;
    const time = duration_ms > SLOW_MS ? ` (${Math.round(duration_ms / 1000)} s)` : '';
    console.log(skip ? `skip ${theme}: ${name} (${skip})` : `ok   ${theme}: ${name}${time}`);
  });
  await timed(theme, new Promise((done) => events.on('end', done).resume()));
}

function threadedFilters(): string[] {
  return readFileSync('tests/threaded.txt', 'utf8').match(/^[^#\n].*/gm) ?? [];
}

// Node 18 adds listeners for each file that it runs, and warns past ten.
process.setMaxListeners(0);

const { values, positionals } = parseArgs({
  options: { sanitize: { type: 'string' }, coverage: { type: 'boolean' } },
  allowPositionals: true,
});
const variant = values.coverage ? 'coverage' : values.sanitize;
const directory = variant ? `build-${variant}` : 'build';
const onlyThreaded = values.sanitize === 'thread' && !positionals.length;
const { programs, files, names } = select(onlyThreaded ? threadedFilters() : positionals);

Object.assign(process.env, {
  STINT_BINARY: resolve(directory, 'stint'),
  STINT_SANITIZE: values.sanitize ?? '',
  // libfaketime is loaded ahead of the sanitizer, and GLib's own allocator would hide from it.
  ASAN_OPTIONS: 'verify_asan_link_order=0',
  G_SLICE: 'always-malloc',
  UBSAN_OPTIONS: 'print_stacktrace=1',
  TSAN_OPTIONS: 'halt_on_error=1 second_deadlock_stack=1',
});

const installs = !variant && files.some((path) => path.includes('/package-'));
build(directory, [
  ...programs,
  ...(files.length ? ['stint', 'failing_disk'] : []),
  ...(installs ? ['installed_files'] : []),
]);
await inParallel(programs, (name) => runProgram(`${directory}/tests/unit/${name}`));
const twice = programs.filter((name) => ON_BOTH_STORES.test(name));
if (twice.length) await runOnPostgres(twice.map((name) => `${directory}/tests/unit/${name}`));
// End-to-end tests spend much of their time waiting.
await inParallel(files, (path) => runFile(path, names.get(path)), availableParallelism() + 1);

if (durations.length > SLOWEST_SHOWN) console.log(`\nSlowest: ${slowestFiles()}`);
if (failures.length) console.log(`\nFailed:\n${failures.map((name) => `  ${name}`).join('\n')}`);
const skipped = counts.skipped ? `, ${counts.skipped} skipped` : '';
console.log(`\n${counts.passed} passed, ${counts.failed} failed${skipped}`);
process.exitCode = counts.failed ? 1 : 0;
