#include "tests/support/simulated_worker.h"

#include "tests/support/unit.h"

static struct simulated_cell *cells_end(struct simulated_worker *worker)
{
    return worker->cells + worker->scheduler.cache.limits.layout.n_cells;
}

/* Gives a slot's tokens, which must stand at the positions from 0 on, once each. */
static int read_slot(struct simulated_worker *worker, int slot, int32_t *tokens)
{
    int count = 0, sum = 0;
    for (struct simulated_cell *cell = worker->cells; cell < cells_end(worker); cell++) {
        if (cell->slots >> slot & 1) {
            tokens[cell->position] = cell->token;
            sum += cell->position - count++;
        }
    }
    assert_int_equal(sum, 0);
    return count;
}

static void write_cells(struct simulated_worker *worker, int slot, int position,
                        const int32_t *tokens, int n_tokens)
{
    int32_t held[SIMULATED_CELLS];
    assert_int_equal(read_slot(worker, slot, held), position);
    assert_true(position + n_tokens <= worker->scheduler.cache.slots[slot].context);
    int n_written = 0;
    for (struct simulated_cell *cell = worker->cells; cell < cells_end(worker); cell++) {
        if (!cell->slots && n_written < n_tokens) {
            *cell = (struct simulated_cell){tokens[n_written], position + n_written, 1U << slot};
            n_written++;
        }
    }
    assert_int_equal(n_written, n_tokens);
}

static void trim(void *context, int slot, int n_kept)
{
    struct simulated_worker *worker = context;
    assert_true(n_kept == 0 || !worker->scheduler.cache.limits.whole_only);
    for (struct simulated_cell *cell = worker->cells; cell < cells_end(worker); cell++) {
        if (cell->position >= n_kept)
            cell->slots &= ~(1U << slot);
    }
}

static void share(void *context, int from, int to, int n_tokens)
{
    struct simulated_worker *worker = context;
    const struct cache *cache = &worker->scheduler.cache;
    assert_int_equal(cache->slots[from].pool, cache->slots[to].pool);
    if (cache->limits.layout.separate) {
        int32_t tokens[SIMULATED_CELLS];
        assert_true(read_slot(worker, from, tokens) >= n_tokens);
        write_cells(worker, to, 0, tokens, n_tokens);
        return;
    }
    for (struct simulated_cell *cell = worker->cells; cell < cells_end(worker); cell++) {
        assert_false(cell->slots >> to & 1);
        if (cell->slots >> from & 1 && cell->position < n_tokens)
            cell->slots |= 1U << to;
    }
}

static size_t state_bytes(void *context, int slot)
{
    int32_t tokens[SIMULATED_CELLS];
    return read_slot(context, slot, tokens) * sizeof *tokens;
}

static int64_t pass_time(struct simulated_worker *worker, int64_t us)
{
    worker->now_us += us;
    return us;
}

static int64_t save(void *context, int slot, void *state, size_t bytes)
{
    struct simulated_worker *worker = context;
    if (worker->saves_fail)
        return -1;
    int64_t n_tokens = read_slot(context, slot, state);
    assert_int_equal(n_tokens * sizeof(int32_t), bytes);
    worker->n_saved++;
    return pass_time(worker, n_tokens * worker->swapped_token_us);
}

static int64_t restore(void *context, int slot, const void *state, size_t bytes)
{
    struct simulated_worker *worker = context;
    if (worker->restores_fail)
        return -1;
    int n_tokens = (int)(bytes / sizeof(int32_t));
    write_cells(worker, slot, 0, state, n_tokens);
    worker->n_restored++;
    return pass_time(worker, (int64_t)n_tokens * worker->swapped_token_us);
}

struct cache_layout simulated_shared(int n_slots, int n_cells, int context)
{
    return load_settings_layout(
        &(struct load_settings){.context = context, .cache_tokens = n_cells, .parallel = n_slots});
}

struct cache_layout simulated_separate(int n_long, int context, int n_short, int short_context)
{
    struct cache_layout layout =
        load_settings_layout(&(struct load_settings){.context = context,
                                                     .parallel = n_long + n_short,
                                                     .separate = true,
                                                     .short_slots = n_short,
                                                     .short_context = short_context});
    layout.n_cells = 0; /* without the engine's padding */
    for (int i = 0; i < layout.n_pools; i++)
        layout.n_cells += layout.pools[i].n_slots * layout.pools[i].context;
    assert_true(layout.n_cells <= SIMULATED_CELLS);
    return layout;
}

void simulated_init(struct simulated_worker *worker, struct scheduler_limits limits,
                    struct cache_limits cache)
{
    *worker = (struct simulated_worker){0};
    scheduler_init(&worker->scheduler, limits, cache,
                   (struct cache_engine){worker, trim, share, state_bytes, save, restore});
}

void simulated_job_init(struct simulated_job *job, const char *user, enum task_priority priority,
                        int file, int n_prompt, int n_wanted)
{
    *job = (struct simulated_job){.n_prompt = n_prompt, .n_wanted = n_wanted};
    for (int i = 0; i < n_prompt; i++)
        job->tokens[i] = file * SIMULATED_CELLS + i;
    job->sequence = (struct sequence){.text = {(char *)user, job->tokens, n_prompt},
                                      .first_output = n_prompt - 1,
                                      .longest = n_prompt + n_wanted,
                                      .priority = priority};
}

int32_t simulated_next_token(const int32_t *tokens, int n_tokens)
{
    uint32_t hash = 1;
    for (int i = 0; i < n_tokens; i++)
        hash = hash * 1000003U + (uint32_t)tokens[i];
    return (int32_t)(hash >> 1);
}

static void read_outputs(struct simulated_worker *worker, const struct step_part *part)
{
    struct sequence *sequence = part->sequence;
    struct simulated_job *job = CONTAINER_OF(sequence, struct simulated_job, sequence);
    int32_t seen[SIMULATED_CELLS];
    int end = read_slot(worker, sequence->slot, seen);
    for (int position = end - part->n_outputs; position < end; position++) {
        assert_int_equal(position, sequence->first_output++);
        assert_memory_equal(seen, job->tokens, (position + 1) * sizeof *seen);
        if (position + 1 < sequence->text.n_tokens)
            continue;
        int32_t token = job->tokens[sequence->text.n_tokens++] =
            simulated_next_token(seen, position + 1);
        job->done = sequence->text.n_tokens == job->n_prompt + job->n_wanted;
        if (job->done || (position + 1 < end && seen[position + 1] != token))
            break;
    }
    sequence->n_draft = 0;
    if (job->done)
        scheduler_remove(&worker->scheduler, sequence);
}

const struct step *simulated_plan(struct simulated_worker *worker)
{
    return scheduler_plan(&worker->scheduler, worker->now_us);
}

/* Returns the tokens of filler. */
static int check_block(struct simulated_worker *worker, const struct step *step)
{
    const struct cache *cache = &worker->scheduler.cache;
    const struct block *block = &step->block;
    int n_filler = 0, n_parts = 0;
    for (int slot = block->first_slot; slot < block->first_slot + block->width; slot++) {
        int n_missing = block->height;
        for (int i = 0; i < step->n_parts; i++) {
            bool is_here = step->parts[i].sequence->slot == slot;
            n_missing -= is_here ? step->parts[i].n_tokens : 0;
            n_parts += is_here;
        }
        assert_int_equal(cache->slots[slot].pool, cache->slots[block->first_slot].pool);
        assert_in_range(n_missing, 0,
                        cache->slots[slot].context - cache->slots[slot].text.n_tokens);
        n_filler += n_missing;
    }
    assert_int_equal(n_parts, cache->limits.layout.separate ? step->n_parts : 0);
    assert_true(n_filler == 0 || !cache->limits.whole_only);
    return n_filler;
}

void simulated_compute(struct simulated_worker *worker, const struct step *step)
{
    const struct scheduler *scheduler = &worker->scheduler;
    int n_filler = check_block(worker, step);
    worker->n_filler += n_filler;
    assert_in_range(step->n_tokens + n_filler, n_filler + 1, scheduler->limits.batch_tokens);
    int64_t us = worker->step_us + (int64_t)worker->token_us * (step->n_tokens + n_filler);
    if (us > 0)
        scheduler_time_step(&worker->scheduler, pass_time(worker, us));
    assert_in_range(step->n_outputs, 0, scheduler->limits.batch_outputs);
    assert_in_range(scheduler->cache.shelf.bytes, 0, scheduler->cache.limits.host_bytes);
    for (const struct step_part *part = step->parts; part < step->parts + step->n_parts; part++) {
        const struct cached_text *held = &scheduler->cache.slots[part->sequence->slot].text;
        assert_string_equal(held->user, part->sequence->text.user);
        write_cells(worker, part->sequence->slot, part->position, held->tokens + part->position,
                    part->n_tokens);
        worker->n_computed += part->n_tokens;
    }
    int n_free = 0;
    for (struct simulated_cell *cell = worker->cells; cell < cells_end(worker); cell++) {
        n_free += !cell->slots;
    }
    assert_int_equal(n_free, scheduler->cache.n_free_cells);
    for (int i = 0; i < step->n_parts; i++)
        read_outputs(worker, &step->parts[i]);
}

int simulated_finish(struct simulated_worker *worker, const struct simulated_job *job)
{
    int n_steps = 0;
    for (; !job->done; n_steps++) {
        assert_in_range(n_steps, 0, 100000);
        simulated_compute(worker, simulated_plan(worker));
    }
    return n_steps;
}
