// Light or dark: as the system has it, until the user chooses.
import { h } from '../lib/dom.js';

const STORED_AS = 'kennel-theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

/** Says "change", for what is painted and not styled. */
export const themeEvents = new EventTarget();

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(STORED_AS) ?? (systemIsDark.matches ? 'dark' : 'light');
  themeEvents.dispatchEvent(new Event('change'));
}

systemIsDark.addEventListener('change', applyTheme);

/** @param {AbortSignal} signal */
export function themeButton(signal) {
  const other = () => document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark';
  const label = () => other() === 'dark' ? 'Dark theme' : 'Light theme';
  const toggle = h('button', { class: 'plain' }, label());
  toggle.onclick = () => {
    localStorage.setItem(STORED_AS, other());
    applyTheme();
  };
  themeEvents.addEventListener('change', () => toggle.replaceChildren(label()), { signal });
  return toggle;
}
