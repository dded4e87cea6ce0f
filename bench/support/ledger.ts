// Books that hold the last 30 days. A scenario that uses these needs the program ledger_fill.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

import { programPath, type Bench } from './bench.ts';

export const lastMonth = (): string => new Date(Date.now() - 30 * 86_400_000).toISOString();

/** Two events are one call. Returns the data directory. */
export function fillLedger(bench: Bench, name: string, events: number, tenants: number): string {
  const directory = join(bench.directory, name);
  execFileSync(programPath('ledger_fill'), [directory, String(events), String(tenants)]);
  return directory;
}
