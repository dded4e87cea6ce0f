import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';

import { capture, inParallel } from '../../scripts/process.ts';
import type { Bench, Scenario } from '../support/bench.ts';
import { chatBody, llmPolicy, startProvider } from '../support/llm.ts';
import { printGoal } from '../support/report.ts';
import { startStint } from '../support/stint.ts';

const GOAL_STREAMS = 10_000;
const SPARE_FILES = 200;

/** Each takes two files, so a low limit on those allows fewer; the figures are then scaled up. */
const OPEN_FILES = Number(
  /Max open files\s+\d+\s+(\d+)/.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1],
);
const STREAMS = Math.min(GOAL_STREAMS, Math.floor((OPEN_FILES - SPARE_FILES) / 2));

/** Megabytes resident once every stream has had its first event. */
async function withStreamsOpen(bench: Bench, upstream: object): Promise<number> {
  const { port, servers } = await startStint(bench, llmPolicy(bench, upstream));
  const body = chatBody(1024, { stream: true });
  const agent = new http.Agent();
  const open = async (index: number): Promise<void> => {
    const headers = { 'x-api-key': bench.keys[index % bench.keys.length] };
    const request = http.request({
      host: '127.0.0.1',
      port,
      method: 'POST',
      path: '/v1/chat/completions',
      headers,
      agent,
    });
    const [answer] = (await once(request.end(body), 'response')) as http.IncomingMessage[];
    if (answer.statusCode !== 200) throw new Error(`Stream ${index} got ${answer.statusCode}.`);
    await once(
      answer.on('error', () => {}),
      'data',
    );
  };
  try {
    await inParallel([...Array(STREAMS).keys()], open, bench.settings.connections);
    return ((servers[0].residentBytes() / 1e6) * GOAL_STREAMS) / STREAMS;
  } finally {
    await servers[0].kill();
    agent.destroy();
  }
}

export default {
  title: '10,000 LLM streams, open at once',
  async run(bench) {
    if (STREAMS < GOAL_STREAMS) console.log(`The limit on open files allows ${STREAMS}.`);
    const plain = { url: `http://127.0.0.1:${await startProvider(bench)}/open` };
    printGoal('MB resident', await withStreamsOpen(bench, plain), 300);

    const [key, certificate] = ['key.pem', 'certificate.pem'].map((name) =>
      join(bench.directory, name),
    );
    await capture('openssl', [
      ...[
        'req',
        '-x509',
        '-newkey',
        'ec',
        '-pkeyopt',
        'ec_paramgen_curve:P-256',
        '-nodes',
        '-days',
        '1',
      ],
      ...[
        '-subj',
        '/CN=provider',
        '-addext',
        'subjectAltName=IP:127.0.0.1',
        '-keyout',
        key,
        '-out',
        certificate,
      ],
    ]);
    const secure = {
      url: `https://127.0.0.1:${await startProvider(bench, [key, certificate])}/open`,
      ca_file: certificate,
    };
    printGoal('MB resident, with TLS to the provider', await withStreamsOpen(bench, secure), 600);
  },
} satisfies Scenario;
