// From the sources to a better model: runs and their verdicts, and the adapters that serve.
import { adaptersSection } from './finetune-adapters.js';
import { runsSection } from './finetune-runs.js';
import { sourceNeeded } from './sources.js';

/** @param {PageContext} context */
export const finetunePage = (context) => [sourceNeeded(context), runsSection(context), adaptersSection(context)];
