// A test with a time limit and clean-up, and ways to wait for a condition.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test as nodeTest, type TestOptions } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export { sleep };
export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
export const SANITIZED = Boolean(process.env.STINT_SANITIZE);
/** Time limits are there to end a hang, so they grow where more than two tasks share each core. */
export const CROWDING = Math.min(Math.ceil(loadavg()[0] / availableParallelism() / 2) || 1, 8);
export const PATIENCE_MS = (SANITIZED ? 40_000 : 15_000) * CROWDING;

/** Peers go first, so that no call is left for Stint to drain; files go last. */
const STAGES = ['peers', 'stint', 'files'] as const;
let cleanUps: { stage: string; run: () => unknown }[] = [];

/** Runs when the current test ends, latest first within its stage. Throwing fails the test. */
export function defer(run: () => unknown, stage: (typeof STAGES)[number] = 'peers') {
  cleanUps.unshift({ stage, run });
}

async function cleanUp() {
  const due = STAGES.flatMap((stage) => cleanUps.filter((entry) => entry.stage === stage));
  const errors: unknown[] = [];
  cleanUps = [];
  for (const { run } of due) await (async () => run())().catch((error) => errors.push(error));
  return errors;
}

/** The tests of a file run one after another. A crash of Stint is reported beside its symptom. */
export function test(name: string, body: () => unknown, options: TestOptions = {}) {
  const { timeout = 4 * PATIENCE_MS, ...rest } = options;
  nodeTest(name, rest, async () => {
    const errors: unknown[] = [];
    await within(timeout, 'the test to end', (async () => body())()).catch((e) => errors.push(e));
    errors.push(...(await cleanUp()));
    if (errors.length > 1)
      throw new Error(errors.map((error: any) => error.stack).join('\nAlso: '));
    if (errors.length) throw errors[0];
  });
}

/** What `start` sets up is made by the first test that asks, and lasts until the file's last ends. */
export function shared<T>(start: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  let kept: typeof cleanUps = [];
  after(async () => {
    cleanUps = kept;
    const errors = await cleanUp();
    if (errors.length) throw errors[0];
  });
  return () => {
    const outer = cleanUps;
    if (!made) cleanUps = [];
    return (made ??= start().finally(() => ([kept, cleanUps] = [cleanUps, outer])));
  };
}

export function within<T>(limitMs: number, what: string, work: Promise<T>): Promise<T> {
  const error = new Error(`Waited ${limitMs} ms for ${what}`);
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, limitMs, error);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Tries `check` until it returns something truthy, and returns that. */
export async function waitFor<T>(check: () => T | Promise<T>, what: unknown = check) {
  const deadline = performance.now() + PATIENCE_MS;
  for (let pause = 2; ; pause = Math.min(pause * 1.5, 100)) {
    const result = await check();
    if (result) return result;
    assert.ok(performance.now() < deadline, `Waited in vain for ${what}`);
    await sleep(pause);
  }
}

/** Tries `check` until it stops throwing. If it never does, its last error is the failure. */
export async function eventually(check: () => unknown) {
  let failure;
  const passes = () =>
    (async () => check())().then(
      () => true,
      (error) => void (failure = error),
    );
  await waitFor(passes).catch(() => Promise.reject(failure));
}

/** A promise that the test resolves by hand, such as to hold an upstream's answer back. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

export function temporaryDirectory() {
  const path = mkdtempSync(join(tmpdir(), 'stint-test-'));
  defer(() => rmSync(path, { recursive: true, force: true }), 'files');
  return path;
}

/** Asserts that `actual` has these members, whatever else it has. */
export function assertHas(actual: any, expected: Record<string, unknown>) {
  const shown = Object.fromEntries(Object.keys(expected).map((name) => [name, actual?.[name]]));
  assert.deepEqual(shown, expected);
}
