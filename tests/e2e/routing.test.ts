import {
  assert,
  by,
  gateway,
  startGateway,
  startStint,
  startUpstream,
  Stint,
  test,
} from './support/index.ts';

/** Each route's upstream replies with the route's name. */
function startRoutes(routes: Record<string, object>) {
  const names = Object.keys(routes);
  return startStint({
    upstreams: Object.fromEntries(
      names.map((name) => [name, { reply: { status: 200, body: name } }]),
    ),
    routes: names.map((name) => ({ name, upstream: name, auth: 'none', ...routes[name] })),
  });
}

async function routeOf(stint: Stint, line: string, host = 'example.com') {
  const [method, path] = line.split(' ');
  const answer = await stint.call(path, { method, headers: { host } });
  return answer.status === 200 ? answer.text : answer.json.code;
}

test('the first route that matches method and path wins, and none is a 404', async () => {
  const stint = await startRoutes({
    write: { match: 'POST,PUT /items/{id}' },
    item: { match: '/items/{id}' },
    files: { match: '/files/*' },
    shadowed: { match: 'GET /{any}/special' },
  });
  for (const [line, expected] of Object.entries({
    'POST /items/1': 'write',
    'PUT /items/1?x=/y': 'write',
    'DELETE /items/1': 'item',
    'GET /items/special': 'item',
    'GET /other/special': 'shadowed',
    'GET /items': 'not_found',
    'GET /items/1/parts': 'not_found',
    'GET /files/a/b/c': 'files',
    'GET /files': 'files',
    'GET /filesystem': 'not_found',
  }))
    assert.equal(await routeOf(stint, line), expected, line);
});

test('among hundreds of routes the order decides, not how much of a path is spelled out', async () => {
  const kinds = Array.from({ length: 200 }, (_, kind) => kind);
  const stint = await startRoutes({
    early: { match: '/{version}/kind7/*' },
    ...Object.fromEntries(kinds.map((kind) => [`kind${kind}`, { match: `/v1/kind${kind}/{id}` }])),
    late: { match: '/v1/kind8/special' },
    json: { match: '/v1/{kind}/x{id}.json/raw' },
    rest: { match: '/v1/*' },
  });
  for (const [path, expected] of Object.entries({
    '/v1/kind7/1': 'early',
    '/v1/kind8/special': 'kind8',
    '/v1/kind199/1': 'kind199',
    '/v1/kind199/x1.json/raw': 'json',
    '/v1/kind199/1.json/raw': 'rest',
    '/v1/kind200/1': 'rest',
    '/v2/kind8/1': 'not_found',
  }))
    assert.equal(await routeOf(stint, `GET ${path}`), expected, path);
});

test('a route matches its hosts in any case, with any port', async () => {
  const stint = await startRoutes({
    exact: { match: '/*', host: ['api.example.com', 'api.example.org'] },
    wild: { match: '/*', host: '*.example.com' },
  });
  for (const [host, expected] of Object.entries({
    'api.example.org': 'exact',
    'API.Example.com:8443': 'exact',
    'api.example.com.': 'exact',
    'eu.example.com': 'wild',
    'example.com': 'not_found',
    'badexample.com': 'not_found',
  }))
    assert.equal(await routeOf(stint, 'GET /', host), expected, host);
  assert.equal(await routeOf(stint, 'GET http://api.example.com/', 'eu.example.com'), 'exact');
});

const REPORTS = {
  routes: [
    {
      name: 'report',
      match: 'GET /v1/report',
      upstream: 'app',
      limits: { few: { quota: 2, per: 'month' } },
    },
    { name: 'api', match: '/*', upstream: 'app' },
  ],
};

test('no other spelling of a path escapes its limit', async () => {
  const { stint, upstream } = await startGateway({}, REPORTS);
  await stint.statuses(2, '/v1/report', by());
  for (const path of [
    '/v1//report',
    '//v1/report',
    '/v1/%72eport',
    '/v1/report/',
    '/v1/./report',
    '/v1/x/../report',
    '/v1/x/%2e%2E/report',
    '/v1/report?x=1',
    'http://example.com/v1/report',
  ])
    assert.equal((await stint.call(path, by())).status, 429, path);
  for (const path of [
    '/v1%2Freport',
    '/v1\\report',
    '/v1/report%00',
    '/v1/report;x',
    '/v1/report#x',
    '/../v1/report',
    '/v1/%zzreport',
    '/V1/Report',
  ])
    assert.match(String((await stint.call(path, by())).status), /400|429/, path);
  assert.equal((await stint.call('/v1/report', by('acme', { method: 'HEAD' }))).status, 429);
  assert.equal(upstream.calls.length, 2);
});

test('the upstream gets the path that was matched, and the query as it was sent', async () => {
  const { stint, upstream } = await startGateway();
  await stint.call('/a//b/../%63/%C3%A9%20d/?q=%2e%2E/..//&r', by());
  assert.equal(upstream.calls[0].url, '/a/c/%C3%A9%20d/?q=%2e%2E/..//&r');
});

test('dot segments lead neither out of a keyless route nor out of a base path', async () => {
  const upstream = await startUpstream();
  const stint = await startStint({
    ...gateway(`${upstream.url}/base`),
    routes: [
      { name: 'public', match: '/public/*', upstream: 'app', auth: 'none' },
      { name: 'api', match: '/*', upstream: 'app' },
    ],
  });
  for (const path of [
    '/public/../x',
    '/public/%2e%2e/x',
    '/public/..%2fx',
    '/public/..;/x',
    '/public/..%5cx',
  ])
    assert.match(String((await stint.call(path)).status), /400|401/, path);
  assert.equal(upstream.calls.length, 0);
  await stint.call('/../../x', by());
  assert.ok(upstream.calls.every(({ url }) => url === '/base/x'));
});

test('strip takes a prefix off, and the base path of the upstream goes on', async () => {
  const upstream = await startUpstream();
  const routes = [{ name: 'maps', match: '/maps/*', strip: '/maps', upstream: 'app' }];
  const stint = await startStint({ ...gateway(`${upstream.url}/v2/`), routes });
  await stint.call('/maps/geocode?q=1', by());
  await stint.call('/m%61ps//', by());
  assert.deepEqual(
    upstream.calls.map(({ url }) => url),
    ['/v2/geocode?q=1', '/v2/'],
  );
});

test('every route to a paid upstream meets its budget', async () => {
  const { url } = await startUpstream();
  const limits = { budget: { quota: 5, unit: 'usd', per: 'month' } };
  const routes = [
    { name: 'chat', match: '/chat', upstream: 'app' },
    { name: 'raw', match: '/*', upstream: 'app', auth: 'none', cost: 0 },
  ];
  const stint = await startStint({
    ...gateway(url),
    upstreams: { app: { url, price: 5, limits } },
    routes,
  });
  assert.equal((await stint.call('/chat', by())).status, 200);
  assert.equal((await stint.call('/raw')).status, 429);
});

test('a fixed reply has its status, headers and body, and is metered', async () => {
  const reply = { status: 201, headers: { 'X-Made': 'here' }, body: 'café' };
  const { stint } = await startGateway(
    { cap: { quota: 2, per: 'month' } },
    { upstreams: { app: { reply } } },
  );
  const answer = await stint.call('/', by('acme', { body: 'ignored' }));
  assert.deepEqual([answer.status, answer.headers['x-made'], answer.text], [201, 'here', 'café']);
  assert.deepEqual(await stint.statuses(2, '/', by('acme', { method: 'HEAD' })), [201, 429]);
});

test('a header that overrides the method or the path leads to no other route', async () => {
  const routes = [
    { name: 'erase', match: 'DELETE /items/{id}', upstream: 'app', cost: 50 },
    { name: 'items', match: '/items/*', upstream: 'app', cache: { ttl: '1h' } },
    { name: 'ping', match: 'POST /ping', upstream: 'app', auth: 'none' },
  ];
  const { stint, upstream } = await startGateway({}, { routes, trusted_proxies: ['127.0.0.1'] });
  const status = async (line: string, headers) => {
    const [method, path] = line.split(' ');
    return (await stint.call(path, by('acme', { method, headers }))).status;
  };
  for (const headers of [
    { 'X-HTTP-Method-Override': 'DELETE' },
    { 'x-http-method': 'delete' },
    { X_Method_Override: 'DELETE' },
    { 'X-HTTP-Method-Override': 'DELETE, PUT' },
    { 'X-HTTP-Method-Override': 'PUT', 'X-HTTP-Method': 'DELETE' },
  ])
    assert.equal(await status('POST /items/1', headers), 400, JSON.stringify(headers));
  assert.equal(await status('POST /ping', { 'X-HTTP-Method-Override': 'GET' }), 400);
  assert.equal(upstream.calls.length, 0);

  const paths = { 'X-Original-URL': '/elsewhere', x_rewrite_url: '/elsewhere' };
  assert.equal(await status('GET /items/1', { 'X-HTTP-Method-Override': 'PUT', ...paths }), 200);
  assert.equal(upstream.calls[0].headers['x-http-method-override'], 'PUT');
  assert.doesNotMatch(JSON.stringify(upstream.calls[0].headers), /elsewhere/);
  await status('GET /items/1', {});
  assert.equal(upstream.calls.length, 2, 'the answer to a PUT was cached');
});
