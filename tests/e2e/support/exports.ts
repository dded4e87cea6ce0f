// What every kind of export must live through.
import { startAlerting } from './alerts.ts';
import { load } from './client.ts';
import { waitFor } from './test.ts';

export const AWKWARD = 'a\\N "b" \'c\' \\ Çağrı';

export async function startExporting(settings: object, more = {}) {
  const policy = { tenants: { acme: {}, [AWKWARD]: {} }, units: ['pages'], ...more };
  const started = await startAlerting(
    {},
    { export: { out: { every: '10ms', ...settings } }, ...policy },
  );
  const { stint } = started;

  const caughtUp = () =>
    waitFor(async () => {
      const { text } = await stint.control('/metrics');
      return /^stint_export_lag_records\{export="out"\} 0$/m.test(text);
    }, 'the export to catch up');

  /** Kills Stint a few times while it is exporting, and returns how many calls its ledger then has. */
  async function crashAround(rounds: number) {
    const json = Array(200).fill({ tenant: 'acme', cost: 1 });
    for (let round = 0; round < rounds; round++) {
      await load({ calls: 10, send: (_, agent) => stint.control('/v1/events', { json, agent }) });
      await stint.kill();
      await stint.start();
    }
    await caughtUp();
    return (await stint.usage({ tenant: 'acme' })).total.requests;
  }

  const sendAwkward = () =>
    stint.admin('/v1/events', {
      json: { tenant: AWKWARD, id: AWKWARD, usage: { usd: '0.000000007', pages: 3 } },
    });
  return { ...started, caughtUp, crashAround, sendAwkward };
}
