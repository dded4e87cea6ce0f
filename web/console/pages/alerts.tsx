import type { VNode } from 'preact';

import { dateTime, money } from '../../shared/format.ts';
import { Badge, Card, When, type Tone } from '../../shared/parts.tsx';
import { withQuery, write, type Query } from '../core/api.ts';
import { Filter, Heading, List, Named } from '../core/layout.tsx';
import { OFTEN } from '../core/load.tsx';
import { attempt } from '../core/overlay.tsx';
import { place, refine } from '../core/router.ts';
import { useViewer } from '../core/viewer.ts';
import { Picker, titled } from '../forms/fields.tsx';

interface Alert {
  type: string;
  timestamp: string;
  summary: string;
  data: { tenant?: string | null; threshold?: number };
}

const TYPES: Record<string, [string, Tone] | undefined> = {
  'quota.threshold': ['threshold', 'warn'],
  'quota.forecast': ['forecast', 'accent'],
  'spending.runaway': ['runaway', 'bad'],
  'breaker.opened': ['breaker', 'bad'],
  'export.stuck': ['export', 'bad'],
  'period.waiting': ['invoices', 'bad'],
};

/** A summary is also for programs, so it has times in RFC 3339 and every decimal of a sum. */
const readable = (summary: string): string =>
  summary
    .replace(/(?<= at )\d{4}-[\d-]+T[\d:]+Z(?=\.)/g, (time) => dateTime(time))
    .replace(/(?<=Used: )\$([\d.]+)(?= of )/, (_, sum) => money(sum));

function Type({ type, data }: Alert): VNode {
  const [title, tone] = TYPES[type] ?? [type, 'muted'];
  return <Badge tone={(data.threshold ?? 0) >= 100 ? 'bad' : tone}>{title}</Badge>;
}

export function AlertList({ filter, size }: { filter: Query; size?: number }): VNode {
  return (
    <List<Alert>
      {...OFTEN}
      address={withQuery('/alerts', filter)}
      size={size}
      empty="No alerts. Stint raises one as a quota fills, spending runs away or a breaker opens."
      columns={[
        { title: 'When', cell: ({ timestamp }) => <When time={timestamp} /> },
        { title: 'Type', optional: true, cell: (alert) => <Type {...alert} /> },
        !filter.tenant && {
          title: 'Tenant',
          optional: true,
          cell: ({ data }) => <Named kind="tenant" name={data.tenant} />,
        },
        { title: 'What happened', cell: ({ summary }) => readable(summary) },
      ]}
    />
  );
}

async function sendTest(): Promise<string> {
  const { delivered } = await write<{ delivered: string[] }>('POST', '/alerts/test', {});
  return `The test reached ${delivered.join(', ')}.`;
}

export function Alerts(): VNode {
  const { tenant, type = '' } = place.use().query;
  const types = { '': 'All types', ...titled(Object.keys(TYPES)) };
  const filters = (
    <>
      <Picker
        aria-label="Type"
        options={types}
        value={type}
        onPick={(own) => refine({ type: own })}
      />
      <Filter name="tenant" label="Tenant's name" exact />
    </>
  );
  return (
    <>
      <Heading title="Alerts" about="What Stint has told you and your tenants.">
        {useViewer().may('system') && (
          <button onClick={() => attempt(sendTest)}>Send a test</button>
        )}
      </Heading>
      <Card title="Latest alerts" actions={filters}>
        <AlertList filter={{ tenant, type }} />
      </Card>
    </>
  );
}
