/* The corpus of a run whose task is to edit: examples from its sources' latest commits.
 *
 * Each entry's text is an example of lib/prompt/edit.h, and its reason names the commit. Those of
 * the newest commits are held out. Only files that a run may train on today are used, and of those
 * no diff with a secret in it. */
#pragma once

#include "sources/report.h"

int history_write_corpus(const char *data_dir, const char *run, struct progress_file *report,
                         struct err *err);
