// Stored answers on LLM routes.
import { assert, assertHas, by, test } from './support/index.ts';
import { llmGateway, PROVIDER_KEY, sendJson, startLlm } from './support/provider.ts';

const CACHED = { route: { cache: { ttl: '30d', body: true } } };
const RETRIED = { headers: { 'idempotency-key': 'k-1' } };

test('a cached embedding costs no tokens, and is served with the budget spent', async () => {
  const limits = { ai: { quota: 1000, unit: 'tokens', per: 'lifetime' } };
  const { stint, provider } = await startLlm(limits, { input: 1000 }, CACHED);
  const embed = (input) =>
    stint.call('/openai/v1/embeddings', by('acme', { json: { model: 'cheap', input } }));
  const first = await embed('hello');
  assert.deepEqual((await embed('hello')).json, first.json);
  assert.equal((await embed('goodbye')).status, 429);
  assert.equal(provider.calls.length, 1);
  const { rows } = await stint.usage({ group_by: 'model' });
  assertHas(rows[0], { model: 'cheap', requests: 2, cache_hits: 1, input_tokens: 1000 });
  assert.deepEqual([+rows[0].usd, +rows[0].saved_usd], [0.001, 0.001]);
});

test("a downgrade's answer is cached apart", async () => {
  const on_exceed = { downgrade: 'cheap' };
  const limits = { ai: { quota: 0, unit: 'usd', per: 'month', models: ['dear'], on_exceed } };
  const { stint, provider, chat } = await startLlm(limits, {}, CACHED);
  const dear = () => chat({ model: 'dear', max_tokens: 10 });
  await dear();
  const hit = await dear();
  assert.deepEqual([hit.headers['stint-model'], provider.calls.length], ['cheap', 1]);
  await stint.reload(llmGateway(provider.url, {}, CACHED));
  assert.equal((await dear()).json.model, 'dear');
});

test("a 200 that carries a provider's error is not cached", async () => {
  const { provider, chat } = await startLlm({}, {}, CACHED);
  provider.respond = (response) => sendJson(response, { error: { message: 'overloaded' } });
  await chat({ max_tokens: 10 });
  await chat({ max_tokens: 10 });
  assert.equal(provider.calls.length, 2);
});

test('a replayed stream costs no tokens', async () => {
  const { stint, provider, chat } = await startLlm();
  const first = await chat({ stream: true }, RETRIED);
  const replay = await chat({ stream: true }, RETRIED);
  assert.deepEqual([replay.text, replay.headers['idempotent-replayed']], [first.text, 'true']);
  assert.equal(provider.calls.length, 1);
  assertHas((await stint.usage()).total, { requests: 1, input_tokens: 10 });
});

test("a replayed error does not give away the provider's key", async () => {
  const { provider, chat } = await startLlm();
  provider.respond = (response) => sendJson(response, { error: `bad key ${PROVIDER_KEY}` }, 401);
  await chat({}, RETRIED);
  const replay = await chat({}, RETRIED);
  assert.equal(replay.headers['idempotent-replayed'], 'true');
  assert.match(replay.text, /bad key \*+"/);
});
