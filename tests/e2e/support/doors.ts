// Stint with nothing behind it but its decision doors, and a small client of the Redis protocol.
import { connect } from './raw.ts';
import { ADMIN_TOKEN, KEY, startStint, type Stint, type StintOptions } from './stint.ts';
import { waitFor } from './test.ts';

/** No upstream: the tenant acme has KEY and these limits, and the route report costs 5. */
export function deciding(limits = {}, config = {}) {
  return {
    resp: '127.0.0.1:0',
    units: ['images'],
    routes: [
      { name: 'report', match: 'POST /reports', cost: 5 },
      { name: 'status', match: 'GET /status', auth: 'none' },
      { name: 'api', match: '/*' },
    ],
    tenants: { acme: { limits, keys: { main: { secret: KEY } } } },
    ...config,
  };
}

export async function startDeciding(limits = {}, config = {}, options: StintOptions = {}) {
  const stint = await startStint(deciding(limits, config), options);
  const ask = (path: string) => (fields: object) =>
    stint.admin(path, { json: 'tenant' in fields ? fields : { key: KEY, ...fields } });
  return {
    stint,
    check: (fields = {}) => ask('/v1/check')(fields),
    hold: (fields = {}) => ask('/v1/holds')(fields),
    settle: (hold: string, json = {}) => stint.admin(`/v1/holds/${hold}/settle`, { json }),
    release: (hold: string) => stint.admin(`/v1/holds/${hold}`, { method: 'DELETE' }),
    total: async (query = {}) => (await stint.usage({ tenant: 'acme', ...query })).total,
  };
}

export const redisAddress = (stint: Stint): string =>
  stint.logs.find(({ event }) => event === 'ready').resp;

export const redisFrame = (words: unknown[]) =>
  `*${words.length}\r\n${words.map((word) => `$${String(word).length}\r\n${word}\r\n`).join('')}`;

/** A reply and where it ends, or undefined while it is incomplete. An error is "-WORD text". */
function parse(text: string, start: number): [any, number] | undefined {
  let at = text.indexOf('\r\n', start) + 2;
  if (at === 1) return undefined;
  const [type, line] = [text[start], text.slice(start + 1, at - 2)];
  if (type === '+' || type === '-') return [type === '-' ? `-${line}` : line, at];
  if (type === ':') return [Number(line), at];
  if (type === '_' || line === '-1') return [null, at];
  if (type === '$')
    return text.length < at + +line + 2 ? undefined : [text.slice(at, at + +line), at + +line + 2];
  const items: unknown[] = [];
  while (items.length < +line * (type === '%' ? 2 : 1)) {
    const item = parse(text, at);
    if (!item) return undefined;
    items.push(item[0]);
    at = item[1];
  }
  return [items, at];
}

/** With a `token` of null it does not log in. */
export async function connectRedis(stint: Stint, token: string | null = ADMIN_TOKEN) {
  const connection = await connect(`tcp://${redisAddress(stint)}`);
  let position = 0;
  async function replies(count: number) {
    const all: any[] = [];
    while (all.length < count) {
      const next = () => parse(connection.received, position);
      const [reply, end] = (await waitFor(next, 'a reply'))!;
      all.push(reply);
      position = end;
    }
    return all;
  }
  function pipeline(commands: unknown[][]) {
    connection.send(commands.map(redisFrame).join(''));
    return replies(commands.length);
  }
  const command = async (...words: unknown[]) => (await pipeline([words]))[0];
  if (token !== null) await command('AUTH', token);
  return { connection, replies, pipeline, command };
}
