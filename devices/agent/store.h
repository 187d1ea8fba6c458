/* Where a worker host keeps its copies. Every path is made here, from a checked name: the server
 * gives none, but for the names of files for vLLM, which vllm_reads_file() must pass.
 * A copy's folder has a record, fetched.json, and no folder without one is deleted. */
#pragma once

#include "lib/join/bundle.h"

/* The names in DATA/FOLDER, hidden ones apart; the caller frees the list. */
struct json *store_list(const char *data_dir, const char *folder);

/* The caller frees each. Parts count from 1, and those of a manifest that have names come last. */
char *store_folder(const char *data_dir, const struct bundle *bundle) NEVER_NULL;
char *store_part_path(const char *data_dir, const struct bundle *bundle, const struct json *parts,
                      int part) NEVER_NULL;

/* Whether this version was copied whole, and its files still have their sizes. */
bool store_holds(const char *data_dir, const struct bundle *bundle);
/* Makes the folder, and records that it holds no whole copy. */
int store_begin(const char *data_dir, const struct bundle *bundle, struct err *err);
/* Once every part has been checked: writes a model's card and the record, and deletes what earlier
 * versions left. */
int store_finish(const char *data_dir, const struct bundle *bundle, const struct json *manifest,
                 struct err *err);
/* Deletes the models that the server no longer has, and the adapters that are not assigned. */
void store_sweep(const char *data_dir, const struct json *assignments);
