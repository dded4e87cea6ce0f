// Invoices and adjustments.
import type { VNode } from 'preact';

import {
  amount,
  count,
  date,
  dateTime,
  money,
  NOTHING,
  sentence,
  type Amount,
} from '../../shared/format.ts';
import { Badge, Card, Empty } from '../../shared/parts.tsx';
import { Table } from '../../shared/table.tsx';
import { path, withQuery } from '../core/api.ts';
import { actions, Download, List, Opens, Paged } from '../core/layout.tsx';
import { SELDOM, Shown, useLoad } from '../core/load.tsx';
import { Panel } from '../core/overlay.tsx';
import { useViewer } from '../core/viewer.ts';
import { Adjustment } from '../editors/adjustment.tsx';

interface Period {
  from: string;
  to: string;
}

interface Line extends Period {
  description: string;
  late: boolean;
  quantity: Amount;
  currency: string;
  amount: string;
}

interface Invoice extends Period {
  tenant: string;
  lines: Line[];
  total: Record<string, string>;
  partial?: true;
}

const totalOf = ({ total }: Invoice): string =>
  Object.entries(total)
    .map(([currency, sum]) => money(sum, currency))
    .join(' + ') || NOTHING;

/** By the tenant's calendar, with the last day that is in it. */
const periodOf = ({ from, to }: Period, zone = 'UTC'): string =>
  `${date(from, zone)} – ${date(Date.parse(to) - 1, zone)}`;

function PartialMark({ invoice }: { invoice: Invoice }): VNode | undefined {
  return invoice.partial && <Badge tone="warn">may lack a node's usage</Badge>;
}

function Lines({ invoice, zone }: { invoice: Invoice; zone?: string }): VNode {
  return (
    <Table<Line>
      rows={invoice.lines}
      empty="Nothing to pay so far."
      columns={[
        {
          title: 'Item',
          total: (
            <>
              Total <PartialMark invoice={invoice} />
            </>
          ),
          cell: ({ description, late }) => [description, ' ', late && <Badge>late</Badge>],
        },
        { title: 'For', optional: true, cell: (line) => periodOf(line, zone) },
        {
          title: 'Quantity',
          numeric: true,
          cell: ({ quantity }) =>
            typeof quantity === 'string' ? money(quantity) : count(quantity),
        },
        {
          title: 'Amount',
          numeric: true,
          total: totalOf(invoice),
          cell: (line) => money(line.amount, line.currency),
        },
      ]}
    />
  );
}

export function Preview({ tenant, zone }: { tenant: string; zone?: string }): VNode {
  const address = path`/tenants/${tenant}/invoices/current`;
  const loading = useLoad<Invoice>(address, SELDOM);
  const { data, error } = loading;
  const controls = data && (
    <>
      <span class="muted">{periodOf(data, zone)}</span>
      <Download address={address} name={`invoice-preview-${tenant}`} />
    </>
  );
  return (
    <Card title="Invoice preview" actions={controls}>
      {error?.status === 404 ? (
        <Empty>{sentence(error.message)}.</Empty>
      ) : (
        <Shown from={loading}>{(invoice) => <Lines zone={zone} invoice={invoice} />}</Shown>
      )}
    </Card>
  );
}

function Closed({ invoice, zone }: { invoice: Invoice; zone?: string }): VNode {
  const { tenant, from } = invoice;
  return (
    <Panel title={`Invoice of ${tenant}`}>
      <div class="body stack">
        <div class="row spread">
          {periodOf(invoice, zone)}
          <Download
            address={path`/tenants/${tenant}/invoices/${from}`}
            name={`invoice-${tenant}-${from.slice(0, 10)}`}
          />
        </div>
        <Lines zone={zone} invoice={invoice} />
      </div>
    </Panel>
  );
}

export function Invoices({ tenant, zone }: { tenant: string; zone?: string }): VNode {
  return (
    <Card title="Closed invoices">
      <List<Invoice>
        address={withQuery('/invoices', { tenant })}
        empty="No period has been closed yet."
        columns={[
          {
            title: 'Period',
            cell: (invoice) => [periodOf(invoice, zone), ' ', <PartialMark invoice={invoice} />],
          },
          { title: 'Total', numeric: true, cell: totalOf },
          actions((invoice) => (
            <Opens label="Open" about={periodOf(invoice, zone)} look="quiet">
              <Closed invoice={invoice} zone={zone} />
            </Opens>
          )),
        ]}
      />
    </Card>
  );
}

interface Entry {
  time: string;
  author: string;
  reason: string;
  adjustments?: Record<string, Amount>;
  quota_adjustments?: Record<string, Amount>;
}

/** A name is a unit, or UNIT/LIMIT. */
function amountsOf(amounts: Record<string, Amount> = {}): string {
  const parts = Object.entries(amounts).map(([name, value]) => {
    const [unit, limit] = name.split('/');
    return `${Number(value) > 0 ? '+' : ''}${amount(value, unit)}${limit ? ` on ${limit}` : ''}`;
  });
  return parts.join(', ') || NOTHING;
}

export function Adjustments({ tenant }: { tenant: string }): VNode {
  const button = useViewer().may('write') && (
    <Opens label="Adjust">
      <Adjustment tenant={tenant} />
    </Opens>
  );
  return (
    <Card title="Adjustments this period" actions={button}>
      <Paged<{ events: Entry[]; next: number | null }>
        address={withQuery('/events', { tenant, kind: 'adjustment', descendants: 'false' })}
      >
        {({ events }) => (
          <Table<Entry>
            rows={events}
            empty="No credits, top-ups or resets."
            columns={[
              { title: 'When', cell: ({ time }) => <span class="nowrap">{dateTime(time)}</span> },
              { title: 'Reason', cell: ({ reason }) => reason },
              { title: 'By', optional: true, cell: ({ author }) => author },
              {
                title: 'Quotas',
                numeric: true,
                cell: (entry) => amountsOf(entry.quota_adjustments),
              },
              { title: 'Bill', numeric: true, cell: (entry) => amountsOf(entry.adjustments) },
            ]}
          />
        )}
      </Paged>
    </Card>
  );
}
