// Stint's job done by nginx, Lua and Redis: one script a call, over a kept Unix socket.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

import type { Bench } from '../support/bench.ts';
import type { Contender } from '../support/compare.ts';
import type { Server } from '../support/server.ts';
import { MONTHLY_QUOTA, RATE_PER_SECOND } from '../support/stint.ts';
import { BUFFERED_LOG, startNginx, type Serving } from './nginx.ts';

export const SOCKET = 'redis.sock';
const MODULES = '/usr/lib/nginx/modules';

/** With the keys and admit.lua loaded. Its log is synced each second, so quotas outlive it. */
export async function startRedis(bench: Bench): Promise<{ server: Server; script: string }> {
  const durability = ['--save', '', '--appendonly', 'yes', '--auto-aof-rewrite-percentage', '0'];
  const command = ['redis-server', '--port', '0', '--unixsocket', SOCKET, ...durability];
  const server = await bench.start('server', command, SOCKET);
  const send = (input: string, ...args: string[]): string =>
    execFileSync('redis-cli', ['-s', SOCKET, ...args], { cwd: bench.directory, input }).toString();
  send(bench.keys.map((key, index) => `HSET keys ${key} tenant-${index}\r\n`).join(''), '--pipe');
  const source = readFileSync(new URL('admit.lua', import.meta.url), 'utf8');
  return { server, script: send(source, '-x', 'SCRIPT', 'LOAD').trim() };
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

/** The buffered access log is its record of usage. */
export async function startRedisStack(bench: Bench, serving: Serving): Promise<Contender> {
  const redis = await startRedis(bench);
  const nginx = await startNginx(bench, {
    main: `load_module ${MODULES}/ndk_http_module.so; load_module ${MODULES}/ngx_http_lua_module.so;`,
    http: BUFFERED_LOG + serving.http,
    server: serving.server,
    location: `${admission(redis.script)} ${serving.location}`,
  });
  return { port: nginx.port, servers: [...nginx.servers, redis.server] };
}
