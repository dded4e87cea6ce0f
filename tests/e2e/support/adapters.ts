// One call, as each door is asked about it. A new door joins the shared scenarios by a row here.
import { connectRedis } from './doors.ts';
import { envoyClient } from './envoy.ts';
import { ADMIN_TOKEN, type Stint } from './stint.ts';

export interface Ask {
  key: string;
  route: string;
  ip: string;
  user?: string;
}

export interface Door {
  /** What it needs at the top level of the config. */
  config?: object;
  /** The function that it gives answers `ok` or the refusal's code. Calls may overlap. */
  open: (stint: Stint) => Promise<(ask: Ask) => Promise<string>>;
}

/** Each route's path is its name. */
const headersOf = ({ key, ip, user }: Ask) => ({
  'x-api-key': key,
  'x-forwarded-for': ip,
  ...(user && { 'stint-user': user }),
});
const codeOf = (answer) => (answer.status === 200 ? 'ok' : answer.json.code);

export const DOORS: Record<string, Door> = {
  proxy: {
    config: { trusted_proxies: ['127.0.0.1'] },
    open: async (stint) => async (ask) =>
      codeOf(await stint.call(`/${ask.route}`, { headers: headersOf(ask) })),
  },
  check: {
    open: async (stint) => async (json) => (await stint.admin('/v1/check', { json })).code,
  },
  holds: {
    open: async (stint) => async (json) => {
      const { code, hold } = await stint.admin('/v1/holds', { json });
      if (hold) await stint.admin(`/v1/holds/${hold}/settle`, { json: {} });
      return code;
    },
  },
  'forward auth': {
    open: async (stint) => async (ask) => {
      const described = { 'x-forwarded-method': 'GET', 'x-forwarded-uri': `/${ask.route}` };
      const headers = { ...headersOf(ask), ...described, 'stint-token': ADMIN_TOKEN };
      return codeOf(await stint.control('/v1/auth', { key: undefined, headers }));
    },
  },
  redis: {
    config: { resp: '127.0.0.1:0' },
    open: async (stint) => {
      const { command } = await connectRedis(stint);
      let last: Promise<any> = Promise.resolve();
      return async ({ key, route, ip, user = '' }) => {
        const words = ['STINT.CHECK', key, route, '-', 'IP', ip, 'USER', user, 'WITHCODE'];
        last = last.then(() => command(...words));
        return (await last)[4];
      };
    },
  },
  envoy: {
    config: { envoy: '127.0.0.1:0' },
    open: async (stint) => {
      const ask = envoyClient(stint);
      return async ({ ip, ...entries }) => {
        const { code, problem } = await ask([{ ...entries, remote_address: ip }]);
        return code === 'OK' ? 'ok' : problem.code;
      };
    },
  },
};
