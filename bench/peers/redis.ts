// Stint's job done by nginx, Lua and Redis: one script a call, over a kept Unix socket.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

import { keyNumbered, type Bench } from '../support/bench.ts';
import type { Contender } from '../support/compare.ts';
import { timed } from '../support/report.ts';
import { until, type Server } from '../support/server.ts';
import { MONTHLY_QUOTA, RATE_PER_SECOND } from '../support/stint.ts';
import { BUFFERED_LOG, startNginx, type Serving } from './nginx.ts';

const SOCKET = 'redis.sock';
const MODULES = '/usr/lib/nginx/modules';
const WITH_LUA = `load_module ${MODULES}/ndk_http_module.so; load_module ${MODULES}/ngx_http_lua_module.so;`;

export const CALLER_ADDRESS = '192.0.2.1';

/** redis-benchmark puts 12 random digits in the placeholder's place. */
export const randomKey = (bench: Bench): string => `${bench.keys[0].slice(0, -12)}__rand_int__`;

/** It does not rewrite its log, which a child process would do where no CPU is counted. */
function startServer(bench: Bench, sync = 'everysec'): Promise<Server> {
  const log = ['--appendonly', 'yes', '--appendfsync', sync, '--auto-aof-rewrite-percentage', '0'];
  const command = ['redis-server', '--port', '0', '--unixsocket', SOCKET, '--save', '', ...log];
  return bench.start('server', command, SOCKET);
}

const send = (bench: Bench, input: string, ...args: string[]): string =>
  execFileSync('redis-cli', ['-s', SOCKET, ...args], { cwd: bench.directory, input }).toString();

const loadScript = (bench: Bench, source: string): string =>
  send(bench, source, '-x', 'SCRIPT', 'LOAD').trim();

/** As it would by default, once its log has reached 64 MB. */
export function allowRewrites(bench: Bench): void {
  send(bench, '', 'CONFIG', 'SET', 'auto-aof-rewrite-percentage', '100');
}

/** Starts it again on its log. */
export async function untilLoaded(bench: Bench): Promise<void> {
  await startServer(bench);
  await until('Redis to read its log', async () => send(bench, '', 'PING').startsWith('PONG'));
}

/** For redis-benchmark: where to send what. */
export function scriptedCheck(bench: Bench, script: string): string[] {
  // Its clock is an argument, which stands still here, so its rate must last the run.
  const values = [
    randomKey(bench),
    CALLER_ADDRESS,
    'month',
    0,
    RATE_PER_SECOND * 1e6,
    MONTHLY_QUOTA,
  ];
  return ['-s', join(bench.directory, SOCKET), 'EVALSHA', script, '0', ...values.map(String)];
}

/** The generic cell rate algorithm, in microseconds. */
const THROTTLE = `
  local time = redis.call("TIME")
  local now, step = time[1] * 1e6 + time[2], ARGV[4] * 1e6 / ARGV[3]
  local due = math.max(tonumber(redis.call("GET", ARGV[1])) or 0, now) + step
  local room = (ARGV[2] + 1) * step - (due - now)
  if room < 0 then return {1, ARGV[2] + 1, 0, math.ceil(-room / 1e6), 0} end
  redis.call("SET", ARGV[1], string.format("%.0f", due), "EX", math.ceil((due - now) / 1e6))
  return {0, ARGV[2] + 1, math.floor(room / step), -1, math.ceil((due - now) / 1e6)}`;

/** For redis-benchmark, with the arguments of CL.THROTTLE. Stint keeps no log of these either. */
export function scriptedThrottle(bench: Bench, bucket: string[]): string[] {
  send(bench, '', 'CONFIG', 'SET', 'appendonly', 'no');
  return [
    '-s',
    join(bench.directory, SOCKET),
    'EVALSHA',
    loadScript(bench, THROTTLE),
    '0',
    ...bucket,
  ];
}

/** What keySheet says, through a pipe: keys by digest, and listed under their tenants. */
export async function importIntoRedis(
  bench: Bench,
  count: number,
  plan: string,
): Promise<{ ms: number; server: Server }> {
  const server = await startServer(bench);
  const commands = Array.from({ length: count }, (_, index) => {
    const [tenant, key] = [`tenant-${Math.floor(index / 10)}`, `key-${index % 10}`];
    const digest = createHash('sha256').update(keyNumbered(index)).digest('base64');
    return `HSET keys ${digest} ${tenant}/${key}\r\nHSET ${tenant} plan ${plan} ${key} ${digest}\r\n`;
  }).join('');
  return { ms: await timed(async () => send(bench, commands, '--pipe')), server };
}

/** With the keys and admit.lua loaded. Its log is synced each second, so quotas outlive it. */
export async function startRedis(bench: Bench): Promise<{ server: Server; script: string }> {
  const server = await startServer(bench);
  send(
    bench,
    bench.keys.map((key, index) => `HSET keys ${key} tenant-${index}\r\n`).join(''),
    '--pipe',
  );
  const source = readFileSync(new URL('admit.lua', import.meta.url), 'utf8');
  return { server, script: loadScript(bench, source) };
}

const admission = (script: string): string => `
  access_by_lua_block {
    local client = require("nginx.redis"):new()
    assert(client:connect("unix:${SOCKET}"))
    local verdict = assert(client:evalsha("${script}", 0, ngx.var.http_x_api_key or "",
      ngx.var.remote_addr, ngx.utctime():sub(1, 7), string.format("%d", ngx.now() * 1e6),
      ${RATE_PER_SECOND}, ${MONTHLY_QUOTA}))
    client:set_keepalive(0, 1024)
    if verdict[1] ~= 200 then
      return ngx.exit(verdict[1])
    end
    ngx.header["X-RateLimit-Limit"] = ${RATE_PER_SECOND}
    ngx.header["X-RateLimit-Remaining"] = verdict[2]
    ngx.header["X-Quota-Limit"] = ${MONTHLY_QUOTA}
    ngx.header["X-Quota-Remaining"] = verdict[3]
  }`;

/** nginx gives each request's body to a script, and answers once Redis has synced its log. */
export async function startRedisEndpoint(bench: Bench, source: string): Promise<Contender> {
  const redis = await startServer(bench, 'always');
  const location = `
    client_body_buffer_size 64k;
    content_by_lua_block {
      ngx.req.read_body()
      local client = require("nginx.redis"):new()
      assert(client:connect("unix:${SOCKET}"))
      assert(client:evalsha("${loadScript(bench, source)}", 0, ngx.req.get_body_data()))
      client:set_keepalive(0, 1024)
      ngx.say("{}")
    }`;
  const nginx = await startNginx(bench, { main: WITH_LUA, location });
  return { port: nginx.port, servers: [...nginx.servers, redis] };
}

/** The buffered access log is its record of usage. */
export async function startRedisStack(bench: Bench, serving: Serving): Promise<Contender> {
  const redis = await startRedis(bench);
  const nginx = await startNginx(bench, {
    main: WITH_LUA,
    http: BUFFERED_LOG + serving.http,
    server: serving.server,
    location: `${admission(redis.script)} ${serving.location}`,
  });
  return { port: nginx.port, servers: [...nginx.servers, redis.server] };
}
