export { readCiphertext, writeCiphertext } from './ciphertexts.ts';
export { readCompactList } from './compact-list.ts';
export { readServerKey } from './server-key.ts';
