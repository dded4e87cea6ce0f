// LLM calls whose provider fails: on_error and the breaker.
import { assert, assertHas, startStint, test } from './support/index.ts';
import { bodyOf, CHAT, chatCall, llmGateway, sendJson, startProvider } from './support/provider.ts';

async function startPair(api: string, failover: object) {
  const [first, spare] = [await startProvider(), await startProvider()];
  const config = llmGateway(first.url, { ai: { quota: 1e6, unit: 'tokens', per: 'lifetime' } });
  Object.assign(config.upstreams[api], {
    on_error: { failover: { upstream: 'spare', uncapped: true, ...failover } },
    breaker: { min_calls: 2 },
  });
  config.upstreams.spare = { url: spare.url, api, key: 'the-spare-key' };
  const routes = config.routes.map((route) => ({ ...route, resend: true }));
  return { first, spare, stint: await startStint({ ...config, routes }) };
}

test("an empty account fails over and opens the breaker, and a caller's mistake does not", async () => {
  const { first, spare, stint } = await startPair('anthropic', { models: { dear: 'cheap' } });
  const ask = () =>
    stint.call('/anthropic/v1/messages', chatCall({ model: 'dear', max_tokens: 5, stream: true }));
  const refuse = (message) => (response) =>
    sendJson(response, { error: { type: 'invalid_request_error', message } }, 400);
  first.respond = refuse('model: Your credit balance is too low');
  assert.equal((await ask()).status, 400);
  first.respond = refuse('Your credit balance is too low to access the API.');
  for (let call = 0; call < 3; call++)
    assertHas((await ask()).headers, { 'stint-upstream': 'spare', 'stint-model': 'cheap' });
  assert.deepEqual([first.calls.length, bodyOf(spare.calls[2]).model], [2, 'cheap']);
  assertHas(await stint.limit('acme', 'ai'), { used: 36, held: 0 });
});

test("a failover's own path is judged, and its deployment stands for the model", async () => {
  const path = '/openai/deployments/cheap/chat/completions';
  const { first, spare, stint } = await startPair('openai', { path, models: { odd: 'a/b' } });
  first.respond = (response) => sendJson(response, {}, 500);
  const ask = (model) => stint.call(CHAT, chatCall({ model }));
  assertHas((await ask('vendor/dear')).headers, { 'stint-model': 'cheap' });
  assert.equal((await ask('odd')).status, 500);
  assert.deepEqual(
    spare.calls.map(({ url }) => url),
    [path],
  );
});
