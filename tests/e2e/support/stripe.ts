// A stand-in for Stripe on loopback, with its memory: identifiers and idempotency keys for 24 hours,
// meters that add up, and invoices. It refuses parameters that it does not know.
import Stripe from 'stripe';

import { startUpstream } from './upstream.ts';

export const STRIPE_KEY = 'sk_test_stand_in';
const DAY_MS = 86_400_000;

/** `before` faults leave no trace. `after` ones come once the request has taken effect. */
export type Fault = 'lost before' | 'lost after' | '429' | '500 before' | '500 after' | undefined;

export interface StripeRequest {
  method: string;
  path: string;
  fields: Record<string, string>;
  headers: Record<string, any>;
}

class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}

function expect(fields: object, required: string[], optional: string[] = []) {
  const unknown = Object.keys(fields).find((name) => ![...required, ...optional].includes(name));
  const missing = required.find((name) => !(name in fields));
  if (unknown) throw new Refusal(400, `Received unknown parameter: ${unknown}`);
  if (missing) throw new Refusal(400, `Missing required param: ${missing}.`);
}

/** Pages are short, so that callers must follow them. */
function page(items: any[], after?: string) {
  const rest = items.slice(items.findIndex(({ id }) => id === after) + 1);
  return { object: 'list', data: rest.slice(0, 2), has_more: rest.length > 2 };
}

class Account {
  now = () => Date.now();
  meters = ['other_1', 'other_2', 'api_requests', 'api_dollars'].map((event_name) => ({
    object: 'billing.meter',
    id: `mtr_${event_name}`,
    event_name,
  }));
  events: any[] = [];
  invoices: any[] = [];
  items: any[] = [];
  reports = new Map<string, object>();
  duplicates = 0;
  #seen = new Map<string, number>();

  sum(customer: string, eventName = 'api_requests', from = 0, to = Infinity) {
    return this.events
      .filter((event) => event.customer === customer && event.eventName === eventName)
      .filter(({ timestamp }) => timestamp >= from && timestamp < to)
      .reduce((sum, { value }) => sum + value, 0);
  }

  #meterEvent(fields) {
    const payload = ['payload[stripe_customer_id]', 'payload[value]'];
    expect(fields, ['event_name', ...payload], ['identifier', 'timestamp']);
    const { identifier, event_name: eventName } = fields;
    const ageMs = this.now() - fields.timestamp * 1000;
    if (ageMs > 35 * DAY_MS || ageMs < -300_000) throw new Refusal(400, 'Invalid timestamp');
    if (!/^-?\d+(\.\d+)?$/.test(fields[payload[1]])) throw new Refusal(400, 'Invalid value');
    if (this.now() - (this.#seen.get(identifier) ?? -Infinity) < DAY_MS) {
      this.duplicates++;
      throw new Refusal(400, `An event already exists with identifier ${identifier}.`);
    }
    this.#seen.set(identifier, this.now());
    const [customer, value] = [fields[payload[0]], Number(fields[payload[1]])];
    this.events.push({ identifier, eventName, customer, value, timestamp: +fields.timestamp });
    return { object: 'billing.meter_event', identifier };
  }

  #summaries(meterId: string, fields) {
    expect(fields, ['customer', 'start_time', 'end_time']);
    if (fields.start_time % 60 || fields.end_time % 60) throw new Refusal(400, 'Not a minute');
    const sum = this.sum(fields.customer, meterId.slice(4), +fields.start_time, +fields.end_time);
    return page([{ object: 'billing.meter_event_summary', id: 'sum', aggregated_value: sum }]);
  }

  #invoice(id: string, status?: string) {
    const invoice = this.invoices.find((each) => each.id === id);
    if (!invoice) throw new Refusal(404, `No such invoice: '${id}'`, 'resource_missing');
    if (status && invoice.status !== status) throw new Refusal(400, 'Already finalized');
    return invoice;
  }

  #add(list: any[], object: string, fields, more = {}) {
    if (!fields.customer.startsWith('cus_'))
      throw new Refusal(400, `No such customer: '${fields.customer}'`, 'resource_missing');
    const metadata = { stint: fields['metadata[stint]'] };
    list.unshift({ object, id: `${object}_${list.length}`, ...fields, metadata, ...more });
    return list[0];
  }

  answer({ method, path, fields }: StripeRequest) {
    const id = /\/(mtr_\w+|invoice_\d+|evt_\w+)/.exec(path)?.[1] ?? '';
    const paging = ['limit', 'starting_after'];
    const common = ['customer', 'currency'];
    switch (`${method} ${id ? path.replace(id, 'ID') : path}`) {
      case 'POST /v1/billing/meter_events':
        return this.#meterEvent(fields);
      case 'GET /v1/billing/meters':
        expect(fields, [], ['status', ...paging]);
        return page(this.meters, fields.starting_after);
      case 'GET /v1/billing/meters/ID/event_summaries':
        return this.#summaries(id, fields);
      case 'POST /v1/invoices':
        expect(fields, common, ['metadata[stint]', 'pending_invoice_items_behavior']);
        return this.#add(this.invoices, 'invoice', fields, { status: 'draft' });
      case 'POST /v1/invoiceitems': {
        const optional = ['description', 'period[start]', 'period[end]', 'metadata[stint]'];
        expect(fields, [...common, 'invoice', 'amount'], optional);
        this.#invoice(fields.invoice, 'draft');
        return this.#add(this.items, 'invoiceitem', fields);
      }
      case 'POST /v1/invoices/ID/finalize':
        expect(fields, [], ['auto_advance']);
        return Object.assign(this.#invoice(id, 'draft'), fields, { status: 'open' });
      case 'GET /v1/invoices/ID':
        return this.#invoice(id);
      case 'GET /v1/invoices':
      case 'GET /v1/invoiceitems': {
        expect(fields, ['customer'], ['invoice', ...paging]);
        const all = path === '/v1/invoices' ? this.invoices : this.items;
        const fits = (each) => each.customer === fields.customer && each.invoice === fields.invoice;
        return page(all.filter(fits), fields.starting_after);
      }
      case 'GET /v2/core/events/ID':
        return { object: 'v2.core.event', id, data: this.reports.get(id) };
      default:
        throw new Refusal(404, `Unrecognized request URL (${method}: ${path})`);
    }
  }
}

const failure = (status: number, message: string, code?: string) => ({
  status,
  json: { error: { type: status < 500 ? 'invalid_request_error' : 'api_error', message, code } },
});

export async function startStripe() {
  const replays = new Map<string, { atMs: number; request: string; result: any }>();

  function execute(request: StripeRequest, fault: Fault) {
    if (request.headers.authorization !== `Bearer ${STRIPE_KEY}`)
      return failure(401, `Invalid API Key provided: ${request.headers.authorization}`);
    if (fault === '429') return failure(429, 'Too many requests', 'rate_limit');
    const key = request.headers['idempotency-key'];
    const text = JSON.stringify([request.path, request.fields]);
    const replay = replays.get(key);
    if (replay && stripe.now() - replay.atMs < DAY_MS)
      return replay.request === text ? replay.result : failure(400, 'The key has other parameters');
    let result: any;
    try {
      if (fault !== '500 before') result = { status: 200, json: stripe.answer(request) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      result = failure(error.status, error.message, error.code);
    }
    if (fault?.startsWith('500')) result = failure(500, 'An unknown error occurred');
    if (key) replays.set(key, { atMs: stripe.now(), request: text, result });
    return result;
  }

  const server = await startUpstream(async (response, { method, url, headers, body, socket }) => {
    const [path, query] = url.split('?');
    const fields = Object.fromEntries(new URLSearchParams(query ?? body.toString()));
    const request = { method, path, fields, headers };
    stripe.requests.push(request);
    const fault = await stripe.fault(request);
    const result = fault === 'lost before' ? undefined : execute(request, fault);
    if (fault?.startsWith('lost')) return socket.destroy();
    response.writeHead(result.status, { 'content-type': 'application/json' });
    response.end(JSON.stringify(result.json));
  });
  const stripe = Object.assign(new Account(), {
    url: server.url,
    requests: [] as StripeRequest[],
    fault: (() => undefined) as (request: StripeRequest) => Fault | Promise<Fault>,
    /** The official client, aimed at the stand-in. */
    client: new Stripe(STRIPE_KEY, { host: '127.0.0.1', port: server.port, protocol: 'http' }),
  });
  return stripe;
}
