import { once } from 'node:events';

import { bound, UNSANITIZED } from './support/bounds.ts';
import {
  assert,
  assertHas,
  connectRedis,
  KEY,
  redisFrame,
  startDeciding,
} from './support/index.ts';

// These end in a kill, because a clean stop would first write all that they have made to the store.
const BATCH = 10_000;

/** Pipelines checks, each with its number as the option's value, and counts those allowed. */
async function checkEach(
  stint,
  from: number,
  to: number,
  option: string,
  spell: (index: number) => string,
) {
  const { socket } = (await connectRedis(stint)).connection;
  let [allowed, tail] = [0, ''];
  socket.removeAllListeners('data').on('data', (text) => {
    const replies = tail + text;
    for (let at = 0; (at = replies.indexOf('*4\r\n:1', at) + 1); ) allowed++;
    tail = replies.slice(-5);
  });
  const start = redisFrame(['STINT.CHECK', KEY, 'api', '-', option, '']).replace(/0\r\n\r\n$/, '');
  for (let first = from; first < to; first += BATCH) {
    let batch = '';
    for (let index = first; index < Math.min(first + BATCH, to); index++) {
      const value = spell(index);
      batch += `${start}${value.length}\r\n${value}\r\n`;
    }
    if (!socket.write(batch, 'latin1')) await once(socket, 'drain');
  }
  socket.write(redisFrame(['QUIT']));
  await once(socket, 'close');
  return allowed;
}

const address = (index: number) => `10.${index >> 16}.${(index >> 8) & 255}.${index & 255}`;

bound(
  'Memory for a rate and a quota with `each: ip`, at the defaults',
  async (most) => {
    // The rate is so slow that no counter of it falls idle.
    const limits = {
      pace: { rate: '1/day', burst: 1000, each: 'ip' },
      total: { quota: 1000, per: 'lifetime', each: 'ip' },
    };
    const { stint, check } = await startDeciding(
      { cap: { quota: 1e7, per: 'lifetime' } },
      { limits },
      { verify: false },
    );
    await check({ cost: 7 });
    const allowed = await checkEach(stint, 0, 5_000_000, 'IP', address);
    assert.equal(allowed, 1_000_000 + 1000);
    assertHas((await stint.usage()).total, { requests: 1 + allowed });
    assertHas(await stint.limit('acme', 'cap'), { used: 7 + allowed });
    assertHas(await check({ ip: address(0), cost: 999 }), { allowed: true });
    assertHas(await check({ ip: address(1), cost: 1000 }), { allowed: false, limit: 'total' });
    assert.ok(stint.residentBytes('VmHWM') <= most, `${stint.residentBytes('VmHWM')} bytes`);
    await stint.kill();
  },
  UNSANITIZED,
);

bound(
  'Rows of a report',
  async (most, { status }) => {
    const { stint } = await startDeciding({}, {}, { verify: false });
    const report = () => stint.control('/v1/usage?group_by=user&limit=1');
    await checkEach(stint, 0, most, 'USER', String);
    assertHas((await report()).json, { row_count: most });
    await checkEach(stint, most, most + 1, 'USER', String);
    assert.match((await report()).text, new RegExp(`"status":${status}.*250000 rows`));
    await stint.kill();
  },
  UNSANITIZED,
);
