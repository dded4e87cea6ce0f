// For Express, and whatever else takes (request, response, next).
import type { IncomingMessage, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

import { StintError, type HoldQuestion, type Stint, type Used, type Verdict } from './client.js';

export interface Metering {
  /** Absent if Stint was away, and the call was let in without it. */
  verdict?: Verdict;
  /** For the handler to fill in before it answers. What it leaves out is charged as it was held. */
  used: Used;
}

declare module 'http' {
  interface IncomingMessage {
    stint?: Metering;
  }
}

export interface MiddlewareOptions<Request> {
  /** Laid over the request's key, address and origin. */
  ask?: HoldQuestion | ((request: Request) => HoldQuestion | Promise<HoldQuestion>);
  /** `refuse`, the default, answers 503. `allow` runs the handler, and records nothing. */
  whenAway?: 'refuse' | 'allow';
  /** Hears of Stint being away, and of a settlement that was given up. By default, a warning. */
  onError?: (error: unknown) => void;
}

type Next = (error?: unknown) => void;

const SETTLE_PAUSES_MS = [100, 1000, 5000];
const AWAY = { status: 503, title: 'Service unavailable', code: 'unavailable' };

function questionOf(request: IncomingMessage & { ip?: string }): HoldQuestion {
  const { authorization = '', origin, 'x-api-key': own } = request.headers;
  const ip = [request.ip, request.socket.remoteAddress].find((each) => isIP(each ?? ''));
  return {
    key: own?.toString() ?? /^bearer +(.+)/i.exec(authorization)?.[1],
    ip,
    origin: origin && /^[!-~]{1,255}$/.test(origin) ? origin : undefined,
  };
}

function refuse(response: ServerResponse, verdict: Partial<Verdict>): void {
  const {
    status = 503,
    title,
    code,
    detail,
    limit,
    scope,
    remaining,
    reset,
    retry_after,
  } = verdict;
  if (status === 401) response.setHeader('www-authenticate', 'Bearer');
  response.writeHead(status, { 'content-type': 'application/problem+json' });
  const problem = { status, title, code, detail, limit, scope, remaining, reset, retry_after };
  response.end(JSON.stringify(problem));
}

const isAway = (error: unknown): boolean => error instanceof StintError && error.away;

async function settle(stint: Stint, hold: string, used: Used, status: number): Promise<unknown> {
  for (const pause of SETTLE_PAUSES_MS) {
    try {
      return await stint.settle(hold, { ...used, status });
    } catch (error) {
      if (!isAway(error)) throw error;
      await sleep(pause);
    }
  }
  return stint.settle(hold, { ...used, status });
}

/** A caller that leaves before its answer begins stops neither the handler nor what that uses. */
function onceHandled(response: ServerResponse, expires: string, then: () => void): void {
  response.once('close', () => {
    // The handler's own listeners come later, and may still say what was used.
    if (response.headersSent) return queueMicrotask(then);
    const end = response.end;
    const finish = (): void => {
      clearTimeout(timer);
      response.end = end;
      queueMicrotask(then);
    };
    const timer = setTimeout(finish, Math.max(Date.parse(expires) - Date.now(), 0));
    response.end = ((...rest: Parameters<typeof end>) => {
      finish();
      return end.apply(response, rest);
    }) as typeof end;
  });
}

/** Holds, runs the handler, and settles by the status of its answer. */
export function metered<Request extends IncomingMessage>(
  stint: Stint,
  options: MiddlewareOptions<Request> = {},
): (request: Request, response: ServerResponse, next: Next) => void {
  const { ask, whenAway = 'refuse', onError = (error) => console.warn(error) } = options;

  async function hold(request: Request): Promise<Verdict | undefined> {
    const own = typeof ask === 'function' ? await ask(request) : ask;
    const found = questionOf(request);
    try {
      const verdict = await stint.hold({
        ...found,
        ...(own?.tenant && { key: undefined }),
        ...own,
      });
      if (verdict.code !== AWAY.code) return verdict;
      onError(new StintError(verdict.detail ?? AWAY.title, AWAY.status));
    } catch (error) {
      // Express would answer the caller with the status of a StintError, which is not about them.
      if (!isAway(error)) throw new Error(`Stint refused the question: ${error}`, { cause: error });
      onError(error);
    }
    return undefined;
  }

  /** Resolves with whether the handler is to run. */
  async function admit(request: Request, response: ServerResponse): Promise<boolean> {
    let hasLeft = false;
    response.once('close', () => (hasLeft = true));
    const verdict = await hold(request);
    const metering = (request.stint = { verdict, used: {} });
    const id = verdict?.hold;
    if (hasLeft) {
      if (id) stint.release(id).catch(onError);
      return false;
    }
    const headers = verdict?.headers ?? (whenAway === 'refuse' ? { 'retry-after': '1' } : {});
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    if (verdict ? !verdict.allowed : whenAway === 'refuse') {
      refuse(response, verdict ?? AWAY);
      return false;
    }
    if (id && verdict.expires)
      onceHandled(response, verdict.expires, () =>
        settle(stint, id, metering.used, response.statusCode).catch(onError),
      );
    return true;
  }

  return (request, response, next) => {
    admit(request, response).then((goesOn) => goesOn && next(), next);
  };
}
