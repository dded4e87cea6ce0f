// Stint's decision API.

/** A count, or dollars as a decimal string. */
export type Amount = number | string;

export interface Used {
  /** In credits. */
  cost?: number;
  usage?: Record<string, Amount>;
  /** Has the tokens in `usage` priced. */
  model?: string;
}

export interface Subject extends Used {
  /** The caller's secret. */
  key?: string;
  tenant?: string;
  route?: string;
  ip?: string;
  user?: string;
  /** A repeat of it is not charged. */
  id?: string;
}

export interface Question extends Subject {
  origin?: string;
  dry_run?: boolean;
  /** The longest that Stint may wait for a limit. By default, half of the timeout. */
  wait?: string;
}

export interface HoldQuestion extends Question {
  /** Such as `30s`. By default a minute. */
  ttl?: string;
}

export interface Settlement extends Used {
  /** What the caller was answered. With 429 or 5xx it is not billed. */
  status?: number;
}

export interface UsageEvent extends Subject, Settlement {
  time?: string | Date;
  /** The call that this adds to, from `Stint-Call` or a verdict. */
  call?: string;
}

export interface Limit {
  name: string;
  scope: string;
  unit: string;
  limit: Amount;
  used: Amount;
  held: Amount;
  remaining: Amount;
  reset: string | null;
}

export interface Verdict {
  allowed: boolean;
  code: string;
  retry_after: number;
  limits: Limit[];
  /** The limit headers, to pass on to the caller. */
  headers: Record<string, string>;
  tenant?: string;
  call?: string;
  hold?: string;
  expires?: string;
  repeated?: boolean;
  /** The rest are a refusal's. */
  status?: number;
  title?: string;
  detail?: string;
  limit?: string;
  scope?: string;
  remaining?: Amount;
  reset?: string;
}

export interface Closing {
  hold: string;
  /** The hold had ended before, so nothing was done. */
  repeated: boolean;
  late: boolean;
}

export interface StintOptions {
  /** The control port, such as `http://127.0.0.1:8081`. */
  url: string;
  token: string;
  /** For each call. By default 1000. */
  timeoutMs?: number;
}

export class StintError extends Error {
  override name = 'StintError';
  /** Stint's HTTP status; 0 if it gave no answer. */
  readonly status: number;
  /** The input at fault. */
  readonly field?: string;

  constructor(message: string, status: number, options: ErrorOptions & { field?: string } = {}) {
    super(message, options);
    this.status = status;
    this.field = options.field;
  }

  /** Stint is down, slow or cannot record. Any other error is a mistake in the call. */
  get away(): boolean {
    return this.status === 0 || this.status >= 500;
  }
}

const LIMIT_HEADER = /^(x-ratelimit-|x-quota-|ratelimit|retry-after$)/;

export class Stint {
  readonly #url: string;
  readonly #token: string;
  readonly #timeoutMs: number;

  constructor({ url, token, timeoutMs = 1000 }: StintOptions) {
    this.#url = new URL(url).href.replace(/\/$/, '');
    this.#token = token;
    this.#timeoutMs = timeoutMs;
  }

  /** Admits and charges. A refusal is a verdict, not an error. */
  check(question: Question): Promise<Verdict> {
    return this.#decide('/v1/check', question);
  }

  hold(question: HoldQuestion): Promise<Verdict> {
    return this.#decide('/v1/holds', question);
  }

  /** What the settlement leaves out was used as it was held. Safe to repeat. */
  async settle(hold: string, settlement: Settlement = {}): Promise<Closing> {
    const path = `/v1/holds/${encodeURIComponent(hold)}/settle`;
    return (await this.#call<Closing>('POST', path, settlement)).json;
  }

  async release(hold: string): Promise<Closing> {
    return (await this.#call<Closing>('DELETE', `/v1/holds/${encodeURIComponent(hold)}`)).json;
  }

  /** Resolves once they are on Stint's disk. */
  async record(events: UsageEvent[]): Promise<{ accepted: number; duplicates: number }> {
    type Counts = Awaited<ReturnType<Stint['record']>>;
    return (await this.#call<Counts>('POST', '/v1/events', events)).json;
  }

  async #decide(path: string, question: HoldQuestion): Promise<Verdict> {
    const wait = question.wait ?? `${Math.floor(this.#timeoutMs / 2)}ms`;
    const { json, headers } = await this.#call<Verdict>('POST', path, { ...question, wait });
    const shown = [...headers].filter(([name]) => LIMIT_HEADER.test(name));
    return { ...json, headers: Object.fromEntries(shown) };
  }

  async #call<T>(
    method: string,
    path: string,
    body?: object,
  ): Promise<{ json: T; headers: Headers }> {
    let answer: Response;
    let json: T & { detail?: string; field?: string };
    const request = {
      method,
      headers: { authorization: `Bearer ${this.#token}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(this.#timeoutMs),
    };
    try {
      answer = await fetch(this.#url + path, request);
      json = (await answer.json()) as typeof json;
    } catch (cause) {
      throw new StintError(`Stint gave no answer at ${this.#url}`, 0, { cause });
    }
    if (!answer.ok)
      throw new StintError(json.detail ?? answer.statusText, answer.status, { field: json.field });
    return { json, headers: answer.headers };
  }
}
