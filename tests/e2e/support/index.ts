// The end-to-end harness. Whatever a test starts through it is cleaned up when the test ends.
export { default as assert } from 'node:assert/strict';
export * from './client.ts';
export * from './clock.ts';
export * from './disk.ts';
export * from './dns.ts';
export * from './doors.ts';
export * from './http2.ts';
export * from './raw.ts';
export * from './stint.ts';
export * from './test.ts';
export * from './tls.ts';
export * from './upstream.ts';
