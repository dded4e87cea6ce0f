// What other users of the machine can get at.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

import { assert, by, runStint, startGateway, test, waitFor } from './support/index.ts';

const CARELESS = { wrapper: ['sh', '-c', 'umask 0; ulimit -Sc "$(ulimit -Hc)"; exec "$@"', 'sh'] };

const pathsIn = (path: string): string[] => [
  path,
  ...(statSync(path).isDirectory() ? readdirSync(path) : []).flatMap((name) =>
    pathsIn(join(path, name)),
  ),
];

test('under any umask its files are private, and a group can read only exports', async () => {
  const config = { admin_token: undefined, export: { out: { directory: './out', every: '10ms' } } };
  const { stint } = await startGateway({}, config, CARELESS);
  const [out, copy, starter] = ['out', 'copy', 'new.yaml'].map((n) => join(stint.directory, n));
  await stint.call('/', by('acme', { body: 'one', headers: { 'idempotency-key': 'first' } }));
  await waitFor(() => pathsIn(stint.directory).some((path) => path.endsWith('.open')));
  await stint.stop();
  assert.equal((await stint.run('backup', copy)).code, 0);
  await runStint(['init', '-c', starter], CARELESS);
  await stint.start();
  for (const path of [...pathsIn(stint.dataDirectory), copy, starter])
    assert.equal(statSync(path).mode & 0o077, 0, path);
  for (const path of pathsIn(out)) assert.equal(statSync(path).mode & 0o027, 0, path);
});

test('a crash leaves no core file, which would hold the keys', async () => {
  const { stint } = await startGateway({}, {}, CARELESS);
  const limits = readFileSync(`/proc/${stint.process.pid}/limits`, 'utf8');
  assert.match(limits, /^Max core file size +0 /m);
});
