// From a repository to a better model: sources, runs and their verdicts, and the adapters that serve.
import { adaptersSection } from './finetune-adapters.js';
import { runsSection } from './finetune-runs.js';
import { sourcesSection } from './finetune-sources.js';

/** @param {PageContext} context */
export const finetunePage = (context) => [sourcesSection(context), runsSection(context), adaptersSection(context)];
