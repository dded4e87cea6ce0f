// Calls that go into the queue, and ways to follow them.
import assert from 'node:assert/strict';

import type { CallOptions } from './client.ts';
import { by, startGateway, type Stint } from './stint.ts';
import { eventually } from './test.ts';

export const FRIDAY = '2027-03-12T10:00:00Z';
export const DAY_MS = 86_400_000;
export const daily = (quota: number) => ({ daily: { quota, per: 'day', on_exceed: 'queue' } });

/** Stint on a clock, with acme's daily quota already spent. */
export async function startSpent(quota: number, config = {}) {
  const started = await startGateway(daily(quota), config, { time: FRIDAY });
  assert.deepEqual(await started.stint.load(quota, '/', by()), { 200: quota });
  started.upstream.calls.length = 0;
  return started;
}

/** Makes a call that must be queued, and returns its URL. */
export async function enqueue(stint: Stint, path = '/', options: CallOptions = by()) {
  const answer = await stint.call(path, options);
  assert.equal(answer.status, 202, answer.text);
  return answer.headers.location;
}

/** Polls until the call is in this state, and returns it. */
export async function reaches(stint: Stint, url: string, state: string, caller = by()) {
  let call;
  await eventually(async () => {
    call = (await stint.call(url, caller)).json;
    assert.equal(call.state, state, JSON.stringify(call).slice(0, 500));
  });
  return call;
}

export async function queueMetric(stint: Stint, name: string) {
  const { text } = await stint.control('/metrics');
  return Number(new RegExp(`^stint_queue_${name} (\\d+)`, 'm').exec(text)?.[1]);
}
