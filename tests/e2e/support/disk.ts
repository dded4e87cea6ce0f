// A small file system that really fills up: a tmpfs in a mount namespace of its own.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, rmSync } from 'node:fs';

import { defer, temporaryDirectory } from './test.ts';

const IS_ROOT = process.getuid?.() === 0;
const UNSHARE = IS_ROOT ? ['--mount'] : ['--mount', '--map-root-user'];
const ENTER = IS_ROOT ? ['--mount'] : ['--mount', '--user', '--preserve-credentials'];

/** Options for a test that calls smallDisk, which many containers do not allow. */
export function needsSmallDisk() {
  const allowed = spawnSync('unshare', [...UNSHARE, 'true']).status === 0;
  return { skip: !allowed && 'this machine allows no mount namespace' };
}

/** Only a Stint started with `wrapper` sees the disk at `path`. */
export async function smallDisk(megabytes: number) {
  const path = temporaryDirectory();
  const script = `mount -t tmpfs -o size=${megabytes}m tmpfs "$0" && echo && exec cat`;
  const holder = spawn('unshare', [...UNSHARE, 'sh', '-c', script, path], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  defer(() => holder.stdin.end(), 'files');
  await once(holder.stdout, 'data');
  const ballast = `/proc/${holder.pid}/root${path}/ballast`;
  return {
    path,
    wrapper: ['nsenter', `--target=${holder.pid}`, '--root', ...ENTER],
    fill: () =>
      assert.throws(() => appendFileSync(ballast, Buffer.alloc((megabytes + 1) << 20)), {
        code: 'ENOSPC',
      }),
    free: () => rmSync(ballast),
  };
}
