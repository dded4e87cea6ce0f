// The floor for any proxy: bench/programs/relay.c.
import { freePort } from '../../scripts/ports.ts';
import { programPath, type Bench } from '../support/bench.ts';
import type { Contender } from '../support/compare.ts';

export async function startRelay(bench: Bench, upstreamPort: number): Promise<Contender> {
  const port = await freePort();
  const command = [programPath('relay'), String(port), String(upstreamPort)];
  return { port, servers: [await bench.start('server', command, port)] };
}
