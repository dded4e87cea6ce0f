// Webhooks, Slack and mail, for the operator and for tenants.
import { SECRET, startAlerting, startReceiver } from './support/alerts.ts';
import { assert, assertHas, by, keyed, startUpstream, test, waitFor } from './support/index.ts';
import { startSmtp } from './support/servers.ts';

const once = (more = {}) => ({ monthly: { quota: 1, per: 'lifetime', alerts: 100, ...more } });
const put = (json: object) => ({ method: 'PUT', json });

test('a webhook verifies with each secret, and is retried under the same id', async () => {
  const { stint, ops, config, spend } = await startAlerting(once());
  const old = `whsec_${Buffer.from('the secret before rotation').toString('base64')}`;
  const channels = { ops: { ...ops.channel, secret: [SECRET, old] } };
  await stint.reload({ ...config, alerts: { channels } });
  ops.server.respond = (response) => response.writeHead(ops.all().length > 1 ? 204 : 500).end();
  await spend(1);
  await ops.wait(2);
  assertHas(ops.verify(1), { type: 'quota.threshold' });
  assert.deepEqual(ops.verify(0, old), ops.verify(1));
  assert.throws(() => ops.verify(1, `whsec_${'A'.repeat(32)}`));
  const [first, second] = ops.server.calls.map(({ headers }) => headers['webhook-id']);
  assert.equal(first, second);
});

test('names stay text in Slack and in mail, which arrives over TLS with a login', async () => {
  for (const scheme of ['smtp', 'smtps'] as const) {
    const { mails, smtp } = await startSmtp(scheme);
    const slack = await startUpstream();
    const name = '<!channel> & Çağrı =?x?= 日本語の会社';
    const channels = {
      chat: { slack: `${slack.url}/T0/B0/secret` },
      mail: { email: ['nobody@example.test', 'ops@example.test'] },
    };
    const tenants = { [name]: { limits: once({ each: 'user' }) } };
    const { stint, spend } = await startAlerting({}, { tenants, alerts: { smtp, channels } });
    await spend(1, { tenant: name, user: 'ann' });
    await waitFor(() => mails.length && slack.calls.length);
    const said = `Quota "monthly" of user ann, tenant ${name} has reached 100%`;
    assertHas(mails[0], { recipients: ['ops@example.test'], secure: true });
    assertHas(mails[0].headers, { subject: said, from: smtp.from, to: 'ops@example.test' });
    assert.equal(mails[0].text, `${said}. Used: 1 of 1 credits.`);
    const posted = JSON.parse(slack.calls[0].body.toString());
    assert.match(posted.text, /tenant &lt;!channel&gt; &amp; Çağrı/);
    assert.equal(posted.mrkdwn, false);
    assertHas((await stint.admin('/v1/deliveries')).items[0], { reason: 'SMTP 550' });
  }
});

test('the test command says whether a channel works, and mail never goes to an unknown server', async () => {
  const { mails, smtp } = await startSmtp('smtp');
  const channels = { mail: { email: 'ops@example.test' } };
  const { stint, ops, config } = await startAlerting({}, { alerts: { smtp, channels } });
  assertHas(await stint.run('alert', 'test'), { code: 0 });
  assertHas(ops.verify(0), { type: 'alert.test' });
  await waitFor(() => mails.length);
  assert.equal(mails[0].headers.subject, "This is a test of Stint's alerts");
  await stint.reload({ ...config, alerts: { smtp: { ...smtp, ca_file: undefined }, channels } });
  const failed = await stint.run('alert', 'test', '--channel', 'mail');
  assert.equal(failed.code, 1);
  assert.match(failed.stderr, /channel mail: .*certificate/);
  assert.equal(mails.length, 1);
});

test("a tenant's channel gets that tenant's own alerts and no others", async () => {
  const [theirs, parents] = [await startReceiver(), await startReceiver()];
  const tenants = {
    holding: { limits: { all: once().monthly }, alerts: { channels: { hook: parents.channel } } },
    acme: {
      parent: 'holding',
      alerts: { channels: { hook: theirs.channel } },
      ...keyed('acme', { limits: once() }),
    },
  };
  const limits = { world: once({ unit: 'usd', quota: 0.25 }).monthly };
  const alerts = { runaway: { usd: 0.1 } };
  const { stint, ops } = await startAlerting({}, { tenants, limits, alerts });
  await stint.call('/paid', by());
  await ops.wait(5);
  await waitFor(async () =>
    /^stint_deliveries_total 7$/m.test((await stint.control('/metrics')).text),
  );
  const short = (receiver) => receiver.all().map(({ data }) => [data.tenant, data.key, data.limit]);
  assert.deepEqual(short(theirs), [['acme', 'acme', 'monthly']]);
  assert.deepEqual(short(parents), [['holding', undefined, 'all']]);
  assertHas(ops.all().find(({ data }) => data.limit === 'world').data, {
    tenant: null,
    used: '0.25',
  });
});

test("a tenant's secrets are kept over edits and restarts, and are never shown", async () => {
  const [hook, slack] = [await startReceiver(), await startUpstream()];
  const { stint } = await startAlerting({}, { alerts: { allow_internal: true } });
  const channels = { hook: hook.channel, chat: { slack: `${slack.url}/slack-secret-path` } };
  const shown = [await stint.admin('/v1/tenants/bob', put({ alerts: { channels } }))];
  assert.deepEqual(shown[0].alerts.channels, {
    hook: { webhook: hook.server.url, secret: '(hidden)' },
    chat: { slack: '(hidden)' },
  });
  await stint.admin('/v1/tenants/bob', put(shown[0]));
  await stint.admin('/v1/tenants/bob/limits/pace', put({ rate: '1/s' }));
  const log = stint.stderr;
  await stint.restart();
  await stint.admin('/v1/tenants/bob', { method: 'PATCH', json: { timezone: 'Asia/Tokyo' } });
  shown.push(await stint.admin('/v1/alerts/test', { json: { tenant: 'bob' } }));
  assert.deepEqual(shown[1], { delivered: ['hook@bob', 'chat@bob'] });
  assertHas(hook.verify(0), { data: { tenant: 'bob' } });
  assert.equal(slack.calls[0].url, '/slack-secret-path');
  for (const path of ['tenants', 'audit', 'alerts', 'deliveries?state=delivered'])
    shown.push(await stint.admin(`/v1/${path}`));
  const everything = JSON.stringify(shown) + log + stint.stderr;
  assert.ok(!everything.includes(SECRET.slice(6)) && !everything.includes('slack-secret-path'));
  const copy = await stint.control('/v1/tenants/eve', put({ alerts: shown[0].alerts }));
  assert.match(copy.text, /this channel has none/);
});

test('a channel made through the API cannot reach an internal address', async () => {
  const hook = await startReceiver();
  const tokens = { red: { role: 'project_admin', project: 'red', secret: 'red-admin-secret' } };
  const { stint } = await startAlerting({}, { projects: { red: {} }, tokens });
  const red = (path: string, options: object) =>
    stint.control(path, { key: tokens.red.secret, ...options });
  const write = (channel: object) =>
    red('/v1/tenants/bob', put({ alerts: { channels: { hook: channel } } }));
  assert.match((await write(hook.channel)).text, /internal address/);
  const webhook = `http://localhost:${hook.server.port}`;
  assert.equal((await write({ webhook, secret: SECRET })).status, 201);
  const tried = await red('/v1/alerts/test', { json: { tenant: 'bob' } });
  assert.equal(tried.status, 502);
  assert.match(tried.text, /internal address/);
  assert.equal(hook.server.sockets.length, 0);
  assert.equal((await red('/v1/alerts/test', { json: {} })).status, 403);
  assert.equal((await red('/v1/alerts/test', { json: { tenant: 'acme' } })).status, 404);

  const mistakes: [object, RegExp][] = [
    [{ webhook }, /is needed, to sign with/],
    [{ webhook, secret: 'whsec_not base64 at all' }, /base64/],
    [{ webhook: 'ftp://localhost/', secret: SECRET }, /starts with https/],
    [{ webhook: 'http://me:word@localhost/', secret: SECRET }, /cannot hold a password/],
    [{ email: 'a@example.test' }, /needs alerts.smtp/],
    [{ email: 'a@example.test>\r\nBcc: <b@example.test' }, /one line/],
    [{ slack: webhook, types: 'quota.treshold' }, /did you mean/],
  ];
  for (const [channel, complaint] of mistakes) assert.match((await write(channel)).text, complaint);
});
