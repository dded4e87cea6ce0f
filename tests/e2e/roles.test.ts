import { ADMIN_TOKEN, assert, assertHas, by, keyed, startGateway, test } from './support/index.ts';
import { openApi } from './support/openapi.ts';

const put = (json = {}) => ({ method: 'PUT', json });
const patch = (json = {}) => ({ method: 'PATCH', json });

/** The projects red and blue under the shared holding. All of blue's names start with "blue". */
async function world() {
  const tokens = { watcher: { role: 'viewer', secret: 'viewer-secret' } };
  const { stint } = await startGateway({}, { tokens });
  const limits = { each: { quota: 100, per: 'month', each: 'tenant' } };
  await stint.admin('/v1/tenants/holding', put({ limits, ...keyed('holding') }));
  const admins: Record<string, string> = {};
  for (const project of ['red', 'blue']) {
    await stint.admin(`/v1/projects/${project}`, put());
    await stint.admin(`/v1/plans/${project}-plan`, put({ project }));
    const tenant = { project, parent: 'holding', ...keyed(project) };
    await stint.admin(`/v1/tenants/${project}-co`, put(tenant));
    const json = { name: `${project}-admin`, role: 'project_admin', project };
    admins[project] = (await stint.admin('/v1/tokens', { json })).secret;
    await stint.call('/', by(project));
  }
  const red = (path, options = {}) => stint.control(path, { key: admins.red, ...options });
  return { stint, admins, red };
}

/** Every call that needs a token. A unit test holds the control table to the same document. */
function operations() {
  const resolve = (item) => openApi().components.parameters[item.$ref?.split('/').pop()] ?? item;
  return Object.entries<any>(openApi().paths).flatMap(([template, item]) =>
    Object.entries<any>(item)
      .filter(([method]) => method !== 'parameters' && template.startsWith('/v1/'))
      .map(([method, operation]) => ({
        template,
        method: method.toUpperCase(),
        roles: operation['x-roles'] as string[],
        query: (operation.parameters ?? [])
          .map(resolve)
          .filter((parameter) => parameter.in === 'query')
          .map(({ name }) => name) as string[],
      })),
  );
}

test('each role may make exactly its own calls', async () => {
  const { stint, admins } = await world();
  const decider = await stint.admin('/v1/tokens', { json: { role: 'decide_only' } });
  const keys = {
    system_admin: ADMIN_TOKEN,
    project_admin: admins.red,
    viewer: 'viewer-secret',
    decide_only: decider.secret,
  };
  for (const { template, method, roles } of operations()) {
    const what = `${method} ${template}`;
    assert.ok(roles, `${what} has no roles`);
    if (method !== 'GET')
      assert.ok(!roles.includes('viewer') || /explain|session|log/.test(what), what);
    const path = template.replace(/\{.*?\}/g, 'nothing');
    // A body that nothing accepts, so that the calls that are let in change nothing.
    const options = { method, ...(/^P/.test(method) && { body: '!' }) };
    assert.equal((await stint.control(path, { ...options, key: 'unknown' })).status, 401, what);
    for (const [role, key] of Object.entries(keys)) {
      const answer = await stint.control(path, { ...options, key });
      const barred = answer.status === 403 && /may not make this call/.test(answer.text);
      assert.equal(barred, !roles.includes(role), `${role} ${what}: ${answer.text}`);
    }
  }
  await stint.admin('/v1/tokens/red-admin', { method: 'DELETE' });
  assert.equal((await stint.control('/v1/tenants', { key: admins.red })).status, 401);
});

test('no call shows or changes anything of another project, by its path or its query', async () => {
  const { stint, red } = await world();
  const namesOf = (project: string) => ({
    project,
    tenant: `${project}-co`,
    parent: `${project}-co`,
    owner: `tenant:${project}-co`,
    plan: `${project}-plan`,
    key: project,
    token: `${project}-admin`,
    author: `${project}-admin`,
    name: `${project}-co`,
  });
  const shared = { tenant: 'holding', parent: 'holding', owner: 'tenant:holding' };
  const words = (answer) => answer.text.replace(/"as_of":"[^"]*"/, '');
  const changes = await stint.admin('/v1/audit');
  for (const { template, method, query } of operations()) {
    const fill = (names) => template.replace(/\{(.*?)\}/g, (_, part) => names[part] ?? 'current');
    const targets = (names) => [
      ...(/\{(project|tenant|plan|token)\}/.test(template) ? [fill(names)] : []),
      ...query
        .filter((part) => names[part])
        .map((part) => `${fill(shared)}?${part}=${names[part]}`),
    ];
    // A PUT makes what is missing, so there it shows that a name is taken.
    const compares = method !== 'PUT';
    for (const [index, path] of targets(namesOf('blue')).entries()) {
      const hidden = await red(path, { method });
      if (method !== 'GET') assert.ok(hidden.status >= 400, `${method} ${path}`);
      const missing = compares && (await red(targets(namesOf('gone'))[index], { method }));
      if (missing)
        assert.equal(words(hidden), words(missing).replaceAll('gone', 'blue'), `${method} ${path}`);
    }
    const grouping = query.includes('group_by') ? 'group_by=project,tenant,key,plan&' : '';
    for (const path of method === 'GET' ? [`${fill(shared)}?`, ...targets(shared)] : []) {
      const answer = await red(path.includes('?') ? path.replace('?', `?${grouping}`) : path);
      assert.doesNotMatch(answer.text, /blue|acme/, path);
    }
  }
  assert.deepEqual(await stint.admin('/v1/audit'), changes);
});

test('under a shared parent a project sees the common limit, and only its own usage', async () => {
  const { stint, red } = await world();
  await stint.admin('/v1/tenants/holding/limits/all', put({ quota: 10, per: 'month' }));
  await stint.statuses(2, '/', by('blue'));
  const explain = (json) => red('/v1/explain', { json: { path: '/', ...json } });
  for (const answer of [await red('/v1/tenants/red-co/limits'), await explain(by('red'))]) {
    const used = Object.fromEntries(answer.json.limits.map((limit) => [limit.name, limit.used]));
    assert.deepEqual(used, { each: 1, all: 4 });
  }
  assert.equal((await red('/v1/usage?tenant=holding')).json.total.requests, 1);
  const { events } = (await red('/v1/events?tenant=holding')).json;
  assert.deepEqual(
    events.map(({ tenant }) => tenant),
    ['red-co'],
  );
  for (const [json, status] of [
    [{ tenant: 'holding' }, 403],
    [by('holding'), 404],
    [by('blue'), 404],
    [{ tenant: 'blue-co' }, 404],
  ] as const)
    assert.equal((await explain(json)).status, status);
});

test("another project's objects answer exactly as missing ones do", async () => {
  const { stint, red } = await world();
  const calls = (name: string): any[] => [
    ...['', '/keys', '/limits', `/keys/${name}`].map((rest) => [`/v1/tenants/${name}-co${rest}`]),
    [`/v1/tenants/${name}-co`, patch({ suspended: true })],
    [`/v1/tenants/${name}-co`, { method: 'DELETE', headers: { 'if-match': '"0"' } }],
    [`/v1/tenants/${name}-co/keys`, { json: {} }],
    [`/v1/projects/${name}`],
    [`/v1/plans/${name}-plan`],
    [`/v1/tokens/${name}-admin`, { method: 'DELETE' }],
    [`/v1/limits?owner=project:${name}`],
    [`/v1/limits?owner=tenant:holding&tenant=${name}-co`],
    ['/v1/tenants/new', put({ project: name })],
    ['/v1/tenants/new', put({ plan: `${name}-plan`, parent: 'nobody' })],
    ['/v1/tenants/new', put({ parent: `${name}-co` })],
    ['/v1/tenants/new', put(keyed('new', { plan: `${name}-plan` }))],
  ];
  for (const [index, [path, options]] of calls('blue').entries()) {
    const [missingPath, missingOptions] = calls('gone')[index];
    const [hidden, missing] = [await red(path, options), await red(missingPath, missingOptions)];
    assert.equal(hidden.text, missing.text.replaceAll('gone', 'blue'), path);
  }
  await stint.admin('/v1/tenants/moved', put({ project: 'blue', plan: 'blue-plan' }));
  await stint.admin('/v1/tenants/moved', put({ project: 'red' }));
  for (const list of [
    'tenants',
    'plans',
    'projects',
    'tokens',
    'audit',
    'audit?project=blue',
    'tenants?parent=holding',
    'tenants/holding/keys',
  ]) {
    const answer = await red(`/v1/${list}`);
    assert.equal(answer.status, 200, list);
    assert.doesNotMatch(answer.text, /blue|acme|watcher/, list);
  }
  assert.equal((await red('/v1/tenants/blue-co', put())).status, 404);
  assert.equal((await red('/v1/limits?owner=global')).status, 403);
});

test('a project admin sees a shared parent, and can neither change nor escape it', async () => {
  const { stint, red } = await world();
  assert.equal((await red('/v1/tenants/holding')).json.shared, true);
  assert.deepEqual((await red('/v1/tenants/holding/keys')).json.items, []);
  assert.equal((await red('/v1/limits?owner=tenant:holding&tenant=red-co')).json.limits[0].used, 1);
  assert.equal((await red('/v1/limits?owner=key:red-co/red&tenant=holding')).status, 400);
  const cases: any[] = [
    ['/v1/tenants/holding', patch({ limits: null }), 403],
    ['/v1/tenants/holding/keys', { json: {} }, 403],
    ['/v1/tenants/red-co', patch({ inherit: false }), 403],
    ['/v1/tenants/red-co', put(), 403],
    ['/v1/tenants/red-co', patch({ project: null }), 403],
    ['/v1/projects/red', patch(), 403],
    ['/v1/tokens', { json: { role: 'system_admin' } }, 403],
    ['/v1/tokens', { json: { role: 'viewer', project: null } }, 403],
    ['/v1/tenants/new', put({ parent: 'acme' }), 400],
    ['/v1/tenants/new', put({ parent: 'holding', inherit: false }), 403],
    ['/v1/tenants/new', put({ parent: 'holding' }), 201],
    ['/v1/tenants/child', put({ parent: 'red-co', inherit: false }), 201],
  ];
  for (const [path, options, status] of cases)
    assert.equal((await red(path, options)).status, status, `${path} ${JSON.stringify(options)}`);
  assert.equal((await stint.admin('/v1/tenants/new')).project, 'red');
  await stint.admin('/v1/tenants/red-co', patch({ inherit: false }));
  assert.deepEqual(
    (await red('/v1/tenants/red-co', patch({ plan: 'red-plan' }))).json.limits_in_force,
    [],
  );
});

test("a project cannot take over the history of another's deleted tenant by its name", async () => {
  const { stint, red } = await world();
  await stint.call('/', by('acme'));
  for (const name of ['red-co', 'blue-co'])
    await stint.admin(`/v1/tenants/${name}`, { method: 'DELETE' });
  await stint.restart({});
  for (const name of ['blue-co', 'acme']) {
    assertHas((await red(`/v1/tenants/${name}`, put())).json, { status: 403, field: 'name' });
    assert.equal((await red('/v1/import', { body: `tenant\n${name}\n` })).status, 403);
  }
  assert.equal((await red('/v1/tenants/red-co', put())).status, 201);
  await stint.admin('/v1/tenants/blue-co', put({ project: 'red' }));
});

test('a viewer does not find the tokens in the audit trail', async () => {
  const { stint } = await world();
  const kinds = async (key: string) =>
    (await stint.admin('/v1/audit', { key })).items.map(({ kind }) => kind);
  const all = await kinds(ADMIN_TOKEN);
  assert.ok(all.includes('token'));
  assert.deepEqual(
    await kinds('viewer-secret'),
    all.filter((kind) => kind !== 'token'),
  );
});
