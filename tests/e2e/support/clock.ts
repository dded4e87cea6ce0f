// A wall clock that a test can move under a running Stint. The monotonic clock stays true.
import { existsSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { temporaryDirectory } from './test.ts';

function faketimeLibrary() {
  const path = readdirSync('/usr/lib')
    .map((name) => `/usr/lib/${name}/faketime/libfaketimeMT.so.1`)
    .find(existsSync);
  if (!path) throw new Error('libfaketime is not installed');
  return path;
}

export class Clock {
  #file = join(temporaryDirectory(), 'offset');
  #offsetMs = 0;
  readonly env = {
    LD_PRELOAD: faketimeLibrary(),
    FAKETIME_TIMESTAMP_FILE: this.#file,
    FAKETIME_NO_CACHE: '1',
    FAKETIME_DONT_FAKE_MONOTONIC: '1',
    FAKETIME_FORCE_MONOTONIC_FIX: '0',
    NO_FAKE_STAT: '1',
  };

  constructor(time: string | number) {
    this.set(time);
  }

  now() {
    return Date.now() + this.#offsetMs;
  }

  /** Steps to an RFC 3339 time or to Unix milliseconds, from where the clock runs on. */
  set(time: string | number) {
    this.#offsetMs = new Date(time).getTime() - Date.now();
    writeFileSync(
      `${this.#file}.new`,
      `${this.#offsetMs < 0 ? '' : '+'}${this.#offsetMs / 1000}\n`,
    );
    renameSync(`${this.#file}.new`, this.#file);
  }

  /** Removes the shared memory that libfaketime leaves behind in a process that was killed. */
  forget(pid?: number) {
    for (const name of [`faketime_shm_${pid}`, `sem.faketime_sem_${pid}`])
      rmSync(`/dev/shm/${name}`, { force: true });
  }

  advance(milliseconds: number) {
    this.set(this.now() + milliseconds);
  }
}

export const unixSeconds = (time: string) => Date.parse(time) / 1000;
