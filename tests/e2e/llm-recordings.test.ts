// Replays exchanges with real providers, from the folder that STINT_RECORDINGS names. Its index.json
// lists each one's path, status, files and expected usage.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

import {
  assert,
  assertHas,
  eventually,
  KEY,
  startStint,
  startUpstream,
  test,
} from './support/index.ts';
import { llmGateway } from './support/provider.ts';

const folder = process.env.STINT_RECORDINGS ?? '';
const read = (name: string) => readFileSync(join(folder, name));

/** Each piece is a chunk of its own in HTTP's framing, so Stint meets it alone. */
function replay(response, { status, content_type, response_file }, size: number) {
  const body = read(response_file);
  response.writeHead(status, { 'content-type': content_type });
  for (let at = 0; at < body.length; at += size) response.write(body.subarray(at, at + size));
  response.end();
}

function expectedRow({ expected, status, path }) {
  if (!expected)
    return status === 200 && !path.includes('count_tokens')
      ? { estimated: 1 }
      : { input_tokens: 0, usd: '0' };
  const { input, cached_input, cache_write, output } = expected;
  return {
    input_tokens: input,
    cached_input_tokens: cached_input,
    cache_write_tokens: cache_write,
    output_tokens: output,
  };
}

for (const size of [1, 7, 1000, Infinity]) {
  const name = `recordings arrive intact and are booked at their usage, in chunks of ${size}`;
  const run = async () => {
    const recordings = JSON.parse(read('index.json').toString());
    const provider = await startUpstream();
    const stint = await startStint(llmGateway(provider.url));
    for (const recording of recordings) {
      provider.respond = (response) => replay(response, recording, size);
      const path = `/${recording.api.split('-')[0]}${recording.path}`;
      const headers = { 'stint-user': recording.name };
      const answer = await stint.call(path, {
        key: KEY,
        headers,
        body: read(recording.request_file),
      });
      assert.equal(answer.status, recording.status, recording.name);
      assert.equal(answer.text, read(recording.response_file).toString(), recording.name);
    }
    await eventually(async () => {
      const { rows } = await stint.usage({ group_by: 'user' });
      for (const recording of recordings)
        assertHas(
          rows.find(({ user }) => user === recording.name),
          { user: recording.name, ...expectedRow(recording) },
        );
    });
  };
  test(name, run, { skip: !folder && 'STINT_RECORDINGS is not set' });
}
