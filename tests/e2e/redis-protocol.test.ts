// The Redis protocol: real clients, framing, pipelines and CL.THROTTLE.
import { Redis } from 'ioredis';
import { createClient } from 'redis';

import { capture } from '../../scripts/process.ts';
import {
  ADMIN_TOKEN,
  assert,
  assertHas,
  connectRedis,
  deciding,
  defer,
  KEY,
  redisAddress,
  redisFrame,
  startDeciding,
  test,
  waitFor,
} from './support/index.ts';
import { PYTHON } from './support/programs.ts';

const LIFETIME = { credits: { quota: 1000, per: 'lifetime' } };
const left = (remaining: number) => [1, remaining, 0, -1];

test('redis-cli, redis-benchmark and redis-py connect and decide', async () => {
  const { stint, total } = await startDeciding(LIFETIME);
  const [host, port] = redisAddress(stint).split(':');
  const where = ['-h', host, '-p', port, '-a', ADMIN_TOKEN];
  async function run(command: string, ...args: string[]) {
    const { code, stdout, stderr } = await capture(command, args);
    assert.deepEqual([code, stderr], [0, '']);
    return stdout.trim();
  }
  const cli = [...where, '--no-auth-warning', '--csv'];
  assert.equal(await run('redis-cli', ...cli, 'stint.check', KEY), '1,999,0,-1');
  assert.equal(await run('redis-cli', ...cli, '-3', 'STINT.CHECK', KEY, 'report'), '1,994,0,-1');
  await run(
    'redis-benchmark',
    ...where,
    '-c',
    '4',
    '-P',
    '16',
    '-n',
    '640',
    '-q',
    'STINT.CHECK',
    KEY,
  );
  const script = `
import redis
client = redis.Redis("${host}", ${port}, password="${ADMIN_TOKEN}", client_name="test")
pipeline = client.pipeline().execute_command("STINT.CHECK", "${KEY}", "api", 4).ping()
print([client.execute_command("STINT.CHECK", "${KEY}"), *pipeline.execute()])`;
  assert.equal(await run(PYTHON, '-c', script), '[[1, 353, 0, -1], [1, 349, 0, -1], True]');
  assertHas(await total(), { requests: 644, credits: 651 });
});

test('node-redis, in RESP2 and RESP3, and ioredis connect and decide', async () => {
  const { stint } = await startDeciding(LIFETIME);
  const url = `redis://default:${ADMIN_TOKEN}@${redisAddress(stint)}`;
  for (const RESP of [2, 3] as const) {
    const client = await createClient({ url, RESP, name: 'test' }).connect();
    defer(() => client.destroy());
    assert.deepEqual(await client.sendCommand(['STINT.CHECK', KEY]), left(1001 - RESP));
    assert.deepEqual(await client.sendCommand(['STINT.HOLD', 'wrong']), [0, 0, -1, -1, null]);
  }
  const client = new Redis(url, { connectionName: 'test' });
  defer(() => client.disconnect());
  const replies = await client.pipeline().call('STINT.CHECK', KEY).call('STINT.CHECK', KEY).exec();
  assert.deepEqual(replies, [
    [null, left(997)],
    [null, left(996)],
  ]);
  assert.equal(await client.quit(), 'OK');
});

test('nothing is answered without a token, nor after it is revoked', async () => {
  const tokens = {
    app: { role: 'decide_only', secret: 'decide-token-secret' },
    eye: { role: 'viewer', secret: 'viewer-token-secret' },
  };
  const { stint } = await startDeciding({}, { tokens });
  const { command, pipeline } = await connectRedis(stint, null);
  const closed = [
    ['STINT.CHECK', KEY],
    ['CL.THROTTLE', 'k', 1, 1, 1],
    ['INFO'],
    ['HELLO', 3],
    ['GET'],
  ];
  for (const reply of await pipeline(closed)) assert.match(reply, /^-NOAUTH/);
  for (const token of [KEY, tokens.eye.secret, ''])
    assert.match(await command('AUTH', token), /^-WRONGPASS/);
  assert.match(await command('HELLO', 4), /^-NOPROTO/);
  assert.ok((await command('HELLO', 3, 'AUTH', 'any', tokens.app.secret)).includes('proto'));
  assert.deepEqual(await command('STINT.CHECK', KEY), left(-1));
  await stint.reload(deciding());
  assert.match(await command('STINT.CHECK', KEY), /^-NOAUTH/);
});

test('options, holds, refusals and mistakes have their replies', async () => {
  const limits = { monthly: { quota: 10, per: 'month' } };
  const { stint, settle, total } = await startDeciding(
    limits,
    {},
    { time: '2027-03-10T00:00:00Z' },
  );
  const { command } = await connectRedis(stint);
  const reset = Date.parse('2027-04-01T00:00:00Z') / 1000;
  const once = ['STINT.CHECK', '-', 'api', 2, 'TENANT', 'acme', 'ID', 'a', 'USAGE', 'images', 3];
  assert.deepEqual(
    [await command(...once), await command(...once)],
    Array(2).fill([1, 8, 0, reset]),
  );
  assert.match(await command(...once, 'cost', 3), /^-ERR unprocessable/);
  assert.deepEqual(await command('STINT.CHECK', KEY, '-', 9, 'DRY_RUN', 'WITHCODE'), [
    0,
    8,
    86400,
    reset,
    'quota_exceeded',
  ]);
  const hold = async () => (await command('STINT.HOLD', KEY, '-', 2, 'TTL', '1h'))[4];
  const [first, second, third] = [await hold(), await hold(), await hold()];
  assert.equal(await command('STINT.SETTLE', first, 1, 'USAGE', 'images', 1), 1);
  assert.equal(await command('STINT.SETTLE', first), 0);
  assert.equal(await command('STINT.RELEASE', second), 1);
  assertHas(await settle(third), { repeated: false });
  assertHas(await total(), { requests: 3, credits: 5, images: 4 });
  const mistakes: [unknown[], RegExp][] = [
    [['STINT.CHECK'], /wrong number of arguments/],
    [['STINT.CHECK', KEY, 'no\r\nwhere'], /no route named "no {2}where"/],
    [['STINT.CHECK', KEY, 'api', 'x'], /cost must be/],
    [['STINT.CHECK', KEY, 'api', 1, 'USAGE', 'images'], /missing after usage/],
    [['STINT.CHECK', KEY, 'api', 1, 'COLOUR', 'red'], /unknown field/],
    [['STINT.RELEASE', 'nothing'], /not_found/],
    [['FLUSHALL'], /unknown command 'FLUSHALL'/],
  ];
  for (const [words, error] of mistakes) assert.match(await command(...words), error);
});

test('replies keep their order behind a decision that waits, also in a transaction', async () => {
  const { stint, hold, release } = await startDeciding(LIFETIME);
  const waiting = (count) =>
    waitFor(async () =>
      (await stint.control('/metrics')).text.includes(`calls_waiting ${count}\n`),
    );
  const held = await hold({ cost: 1000 });
  const check = ['STINT.CHECK', KEY, '-', 1, 'USER', 'ann'];
  const leaver = await connectRedis(stint);
  leaver.connection.send(redisFrame(check));
  await waiting(1);
  leaver.connection.socket.resetAndDestroy();
  await waiting(0);
  const { pipeline, command } = await connectRedis(stint);
  const replies = pipeline([
    ['PING'],
    ['MULTI'],
    check,
    ['ECHO', 'x'],
    ['EXEC'],
    ...Array(500).fill(check),
  ]);
  await waiting(1);
  await release(held.hold);
  const rest = Array.from({ length: 500 }, (_, index) => left(998 - index));
  assert.deepEqual(await replies, ['PONG', 'OK', 'QUEUED', 'QUEUED', [left(999), 'x'], ...rest]);
  assert.match((await pipeline([['MULTI'], check, ['NOPE'], ['EXEC']]))[3], /^-EXECABORT/);
  assert.deepEqual(await command(...check), left(498));
});

test('commands may be inline or come a byte at a time, and a broken frame ends the connection', async () => {
  const { stint } = await startDeciding(LIFETIME);
  const { connection, replies } = await connectRedis(stint);
  connection.send(`\r\n*0\r\nSTINT.CHECK  ${KEY} report\nECHO "two words"\r\n`);
  for (const byte of redisFrame(['STINT.CHECK', KEY]))
    await new Promise((sent) => connection.socket.write(byte, () => setImmediate(sent)));
  assert.deepEqual(await replies(3), [left(995), 'two words', left(994)]);
  const broken = [
    '*99999999999\r\n',
    '*-5\r\n',
    '*1\r\n$999999999\r\n',
    '*1\r\n:1\r\n',
    '*1\r\n$1\r\nabc\r\n',
    'ECHO "open\r\n',
    'x'.repeat(40000),
  ];
  for (const frame of broken) {
    const { connection } = await connectRedis(stint, null);
    connection.send(frame);
    assert.match(await connection.untilClosed(), /^-ERR Protocol error: .*\r\n$/);
  }
});

test("CL.THROTTLE gives redis-cell's answers, for a bounded number of keys", async () => {
  const { stint } = await startDeciding({}, { counters: { per_limit: 4 } });
  const { pipeline } = await connectRedis(stint);
  const WEEK = 604800;
  const steps: [unknown[], unknown][] = [
    [
      ['k', 4, 1, 10],
      [0, 5, 4, -1, 10],
    ],
    [
      ['k', 4, 1, 10, 0],
      [0, 5, 4, -1, 10],
    ],
    [
      ['k', 4, 1, 10, 3],
      [0, 5, 1, -1, 40],
    ],
    [
      ['k', 4, 1, 10, 3],
      [1, 5, 1, 20, 40],
    ],
    [
      ['k', 4, 1, 10, 6],
      [1, 5, 1, -1, 40],
    ],
    [
      ['k', 4, 1, 20],
      [0, 5, 2, -1, 60],
    ],
    [
      ['user123', 15, 30, 60],
      [0, 16, 15, -1, 2],
    ],
    [
      ['weekly', 0, 1, WEEK],
      [0, 1, 0, -1, WEEK],
    ],
    [
      ['weekly', 0, 1, WEEK],
      [1, 1, 0, WEEK, WEEK],
    ],
    [['k', 4, 0, 10], '-ERR Zero rates are not supported'],
    [['k', 'x', 1, 10], '-ERR value is not an integer or out of range'],
    [
      ['fourth', 0, 1, 60],
      [0, 1, 0, -1, 60],
    ],
    [
      ['fifth', 0, 1, 60],
      [0, 1, 0, -1, 60],
    ],
    [
      ['sixth', 0, 1, 60],
      [1, 1, 0, 60, 60],
    ],
  ];
  const replies = await pipeline(steps.map(([words]) => ['CL.THROTTLE', ...words]));
  assert.deepEqual(
    replies,
    steps.map(([, reply]) => reply),
  );
});
