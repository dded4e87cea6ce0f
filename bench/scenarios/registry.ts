// Policy writes and start-up with 100,000 tenants and a million keys, all made through the API.
import { freePort } from '../../scripts/ports.ts';
import { importIntoRedis } from '../peers/redis.ts';
import { type Bench, type Scenario } from '../support/bench.ts';
import { median, printGoal, printTable, timed, whole } from '../support/report.ts';
import { admin, ADMIN_TOKEN, keySheet } from '../support/stint.ts';

const TENANTS = 100_000;
const WRITES = 100;

async function run(bench: Bench): Promise<void> {
  const port = await freePort();
  const config = { listen: '127.0.0.1:0', control: `127.0.0.1:${port}`, admin_token: ADMIN_TOKEN };
  const command = [
    bench.settings.binary,
    'serve',
    '-c',
    bench.write('stint.yaml', JSON.stringify(config)),
  ];

  async function ask(method: string, path: string, content?: object | string): Promise<void> {
    const body = typeof content === 'object' ? JSON.stringify(content) : content;
    await admin(port, `/v1/${path}`, { method, body });
  }

  let server = await bench.start('server', command, port);
  const monthly = (quota: number): object => ({ limits: { monthly: { quota, per: 'month' } } });
  await ask('PUT', 'plans/free', monthly(1000));
  await ask('PUT', 'plans/pro', monthly(100_000));
  const text = keySheet(10 * TENANTS, 'free');
  const importMs = await timed(() => ask('POST', 'import', text));
  const imports = { stint: { ms: importMs, bytes: server.residentBytes() } };
  await server.kill();
  const startMs = await timed(async () => {
    server = await bench.start('server', command, port);
    await ask('GET', `tenants/tenant-${TENANTS - 1}/keys/key-0`);
  });

  const calls: Record<string, (index: number) => Promise<void>> = {
    'make a tenant': (index) => ask('PUT', `tenants/new-${index}`, { plan: 'free' }),
    'make a key': (index) => ask('POST', `tenants/tenant-${index}/keys`, {}),
    "change a tenant's plan": (index) => ask('PATCH', `tenants/tenant-${index}`, { plan: 'pro' }),
    "change a plan's quota": (index) => ask('PUT', 'plans/free', monthly(2000 + index)),
    'delete a tenant': (index) => ask('DELETE', `tenants/tenant-${index}`),
    'list 100 tenants': (index) => ask('GET', `tenants?after=tenant-${index}`),
  };
  const rows: Record<string, string>[] = [];
  let slowestWriteMs = 0;
  for (const [name, send] of Object.entries(calls)) {
    const times: number[] = [];
    while (times.length < WRITES) times.push(await timed(() => send(times.length)));
    if (!name.startsWith('list')) slowestWriteMs = Math.max(slowestWriteMs, median(times));
    rows.push({
      Call: name,
      'median ms': median(times).toFixed(2),
      'worst ms': Math.max(...times).toFixed(2),
    });
  }
  printTable(rows);
  if (bench.settings.contenders?.includes('redis') !== false) {
    const redis = await importIntoRedis(bench, 10 * TENANTS, 'free');
    Object.assign(imports, { redis: { ms: redis.ms, bytes: redis.server.residentBytes() } });
  }
  printTable(
    Object.entries(imports).map(([name, imported]) => ({
      Contender: name,
      'Import, ms': whole(imported.ms),
      'Resident MB': whole(imported.bytes / 1e6),
    })),
  );
  printGoal('The slowest kind of write, median ms', slowestWriteMs, 10);
  printGoal('Start-up, s', startMs / 1000, 5);
}

export default { title: 'Policy with 100,000 tenants and a million keys', run } satisfies Scenario;
