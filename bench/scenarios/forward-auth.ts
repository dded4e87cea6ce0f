import type { Scenario } from '../support/bench.ts';
import { compareDecisions } from '../support/doors.ts';
import { ADMIN_TOKEN } from '../support/stint.ts';

const REQUEST = [
  'GET /v1/auth HTTP/1.1',
  'Host: stint',
  `Stint-Token: ${ADMIN_TOKEN}`,
  'X-Forwarded-Method: GET',
  'X-Forwarded-Uri: /v1/items/42',
  'X-Forwarded-For: 192.0.2.1',
  'X-API-Key: {key}',
  '\r\n',
].join('\r\n');

export default {
  title: 'Forward auth: what a proxy asks about a small GET with a key',
  run: (bench) => compareDecisions(bench, REQUEST),
} satisfies Scenario;
