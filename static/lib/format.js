// Figures as people read them.
import { serverNow } from './live.js';

/** @param {number} value */
export const count = (value) => value.toLocaleString('en');

/**
 * @param {number} amount
 * @param {string} noun
 */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;

/** @param {number} share from 0 to 1 */
export const percent = (share) => `${Math.floor(100 * share)}%`;

/** @param {number} amount */
export function bytes(amount) {
  if (amount >= 2 ** 30) return `${(amount / 2 ** 30).toFixed(1)} GiB`;
  if (amount >= 2 ** 20) return `${Math.round(amount / 2 ** 20)} MiB`;
  return amount >= 1024 ? `${Math.round(amount / 1024)} KiB` : `${amount} B`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = ms / 1000;
  if (ms < 1000) return `${ms < 10 ? ms.toFixed(1) : Math.round(ms)} ms`;
  if (seconds < 60) return `${seconds < 10 ? seconds.toFixed(1) : Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds % 3600 / 60)];
  if (hours < 24) return minutes > 0 ? `${hours} h ${minutes} min` : `${hours} h`;
  return plural(Math.floor(seconds / 86_400), 'day');
}

/** @param {number} timeMs */
export function ago(timeMs) {
  const elapsed = serverNow() - timeMs;
  return elapsed < 10_000 ? 'just now' : `${duration(elapsed)} ago`;
}

/** @param {number} timeMs */
export const dateTime = (timeMs) => new Date(timeMs).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' });

/**
 * One of the server's clauses, standing alone. Only a plain word is capitalised, since a name may lead.
 * @param {string} text
 */
export function sentence(text) {
  return text.replace(/^[a-z]+(?=[ ,]|$)/, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.!?]$/, '$&.');
}
