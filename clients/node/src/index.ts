export * from './client.js';
export * from './middleware.js';
