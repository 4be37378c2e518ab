/** BFV and CKKS under a joint key, which several parties make together and none of them holds. */
export { combineDecryption, combineRefresh, combineSwitch, createRecipient } from './combine.ts';
export { Committee, type CommitteeOptions, createCommittee } from './committee.ts';
export { combineKeys } from './key-rounds.ts';
export { createParty, Party, type PartyOptions, type RefreshOptions, type ShareOptions } from './party.ts';
export type { Shares } from './shares.ts';
