import type { VNode } from 'preact';
import { useState } from 'preact/hooks';

import { unitName } from '../../shared/format.ts';
import { write } from '../core/api.ts';
import { useViewer } from '../core/viewer.ts';
import { Flag, Select, Text, titled } from '../forms/fields.tsx';
import { Form, useDraft } from '../forms/form.tsx';
import type { Fields } from '../core/types.ts';
import { unitsOf } from './limit.tsx';

const AFFECTS = { '': 'Quotas and the bill', quota: 'Quotas only', bill: 'The bill only' };

function AdjustmentFields(): VNode {
  const isReset = useDraft().get(['reset']);
  const units = unitsOf(useViewer().site).filter((unit) => unit !== 'users');
  return (
    <>
      <Flag
        at="reset"
        label="Give back all that has been used"
        hint="Resets quotas, and leaves the bill alone"
        wide
      />
      {!isReset && <Text at="amount" label="Amount" hint="Negative gives back" numeric required />}
      <Select at="unit" label="Unit" options={titled(units, unitName)} />
      {!isReset && <Select at="affects" label="Affects" options={AFFECTS} />}
      <Text at="limit" label="Only this quota" placeholder="All that count the unit" />
      <Text
        at="reason"
        label="Reason"
        hint="Kept in the ledger with your token's name"
        required
        wide
      />
    </>
  );
}

/** Not randomUUID, which a page lacks over plain HTTP. */
const newId = (): string => `console-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`;

export function Adjustment({ tenant }: { tenant: string }): VNode {
  // One for the form, so that pressing again after a lost answer books nothing more.
  const [id] = useState(newId);
  async function save({ reset, amount, affects, ...rest }: Fields): Promise<string> {
    await write('POST', '/adjustments', {
      id,
      tenant,
      ...rest,
      ...(reset ? { reset } : { amount, affects }),
    });
    return 'The adjustment is booked.';
  }
  return (
    <Form title={`Adjust ${tenant}`} verb="Book" initial={{ unit: 'credits' }} save={save}>
      <AdjustmentFields />
    </Form>
  );
}
